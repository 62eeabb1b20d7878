"""`python -m stack up|down`, from the checkout with `scripts` on the path."""

import shlex
import sys

from stack.stack import Stack
from stack.tools import Missing

stack = Stack(".stack")
if sys.argv[1:] == ["down"]:
    stack.down()
    sys.exit()
try:
    stack.up()
except Missing as missing:
    sys.exit(f"The stack needs {missing}; `phenostream-serve all` does not.")
client = {"PHENOSTREAM_SERVER": f"127.0.0.1:{stack.port('gateway')}", "PHENOSTREAM_TOKEN": stack.token}
client["PHENOSTREAM_URL"] = stack.address("http")
for name, values in (("env", client), ("services.env", stack.environment())):
    (stack.folder / name).write_text("".join(f"{key}={shlex.quote(value)}\n" for key, value in values.items()))
print(f"gRPC on {client['PHENOSTREAM_SERVER']}; REST and the page of runs on {client['PHENOSTREAM_URL']}")
print("To use it: set -a; . .stack/env; set +a")
