import sys

from onnxfold_native.cli import main

sys.exit(main())
