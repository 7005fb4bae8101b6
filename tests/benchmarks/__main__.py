import argparse
import importlib
import warnings

import pdloess

SUITES = ["peers", "first", "limits", "thresholds", "corners", "coverage", "cluster"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("suite", nargs="?", default="peers", choices=SUITES)
    parser.add_argument("rows", nargs="*", help="run only the rows whose names contain these")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pdloess.LoessWarning)
    pdloess.set_options(engine="numba")  # `first` times the other engines, in processes of its own
    suite = importlib.import_module(f"tests.benchmarks.{arguments.suite}")
    suite.main(lambda name: not arguments.rows or any(row in name for row in arguments.rows))
