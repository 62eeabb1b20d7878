from phenostream_services.cli import main

main()
