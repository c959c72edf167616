#!/usr/bin/env bash
# Run the demo and the quick tests on another version of Spark than the pinned one.
#
# usage: check_spark.sh VERSION    (such as 4.0.1)
set -euo pipefail

cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

.tools/bin/uv pip install --quiet --python .venv/bin/python --target "$work/spark" "pyspark==$1"
export PYTHONPATH=$work/spark SPARK_HOME=$work/spark/pyspark
[ "$(.venv/bin/python -c 'import pyspark; print(pyspark.__version__)')" = "$1" ]

.venv/bin/atomlink run --workers 2 --lake "$work/lake"
grep -q "Apache-Spark/$1" "$work"/lake/sample/pairs/_delta_log/*.json
.venv/bin/pytest -q --numprocesses 2 --dist loadgroup -m "not slow"
echo "Passed: the demo and the quick tests on Spark $1."
