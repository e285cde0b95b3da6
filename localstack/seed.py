"""Creates the supplier's bucket and the lake's at $LOCALSTACK_URL, and fills the supplier's. Safe to repeat."""

import os
import time

import boto3
from botocore.exceptions import EndpointConnectionError

FILES = {
    "reports/sales_20260302.csv": "store,day,units\nLeeds,2026-03-01,10\nYork,2026-03-01,4\n",
    "reports/sales_20260303.csv": "store,day,units\nLeeds,2026-03-01,12\nLeeds,2026-03-02,7\nYork,2026-03-02,9\n",
    "reports/sales_20260304.csv": "store,day,units\nLeeds,2026-03-02,8\n",
}

s3 = boto3.client("s3", endpoint_url=os.environ["LOCALSTACK_URL"], region_name="us-east-1")
for attempt in range(10):
    try:
        existing = {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}
        break
    except EndpointConnectionError:  # The server may still be starting.
        if attempt == 9:
            raise SystemExit(f"Nothing answers at {s3.meta.endpoint_url}. Start the server first.") from None
        time.sleep(1)

for bucket in {"supplier", "lake"} - existing:
    s3.create_bucket(Bucket=bucket)
for key, text in FILES.items():
    s3.put_object(Bucket="supplier", Key=key, Body=text.encode())
print(f"s3://supplier has {len(FILES)} files.")
