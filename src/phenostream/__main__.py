from phenostream.cli import main

main()
