"""Downloads what lies below a prefix in S3, eight objects at once, and keeps none of it."""

import sys
from concurrent.futures import ThreadPoolExecutor

import botocore.session

bucket, prefix = sys.argv[1:]
client = botocore.session.get_session().create_client("s3")
pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
keys = [entry["Key"] for page in pages for entry in page["Contents"]]
with ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(lambda key: len(client.get_object(Bucket=bucket, Key=key)["Body"].read()), keys)))
