"""business.py under milder pruning: a trial must fall behind three quarters of its rivals.

python benchmarks/pruning.py DATA_DIR --label mild --set backend=xgboost
python benchmarks/business.py DATA_DIR --label median --set backend=xgboost
python benchmarks/business.py DATA_DIR --report --reference median
"""

import sys

from business import main

from csopt._search import job

if __name__ == "__main__":
    job.PRUNING_QUANTILE = 0.75
    sys.exit(main())
