#!/usr/bin/env bash
# Seeds the buckets, loads them and queries the lake. With `moto`, starts moto's server in LocalStack's place.
set -euo pipefail
cd "$(dirname "$0")"
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export LOCALSTACK_URL=http://127.0.0.1:4566
if [ "${1:-}" = moto ]; then
    moto_server -H 127.0.0.1 -p 4566 >/dev/null 2>&1 &
    trap "kill $!" EXIT
fi
python seed.py
appendload run
appendload sql "select store, day, units, _file from sales order by all"
