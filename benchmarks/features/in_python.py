"""Prints the seconds that `crossward.study` takes on a data frame, imports and report aside."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import crossward.api
import crossward.engine
import crossward.runtime.forks

if __name__ == "__main__":
    path, settings = Path(sys.argv[1]), json.loads(sys.argv[2])
    data = pd.read_csv(path, low_memory=False) if path.suffix == ".csv" else path
    start = time.perf_counter()
    crossward.study(data, **settings)
    print(time.perf_counter() - start)
