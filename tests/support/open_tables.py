"""A project with one Iceberg or Delta target, and a reader that did not write the table."""

from collections import Counter

import polars as pl

from support.servers import OFFLINE

COLUMNS = 'id = "int"\nday = "date"\nv = "string"'


class Warehouse:
    def __init__(self, site, kind, bucket=None):
        self.site, self.kind, self.bucket = site, kind, bucket
        self.folder = site.root / "out"

    def configure(self, settings='partition_by = "day"', view="f", place=None, **feed):
        place = place or (self.bucket.at("out") if self.bucket else '"out"')
        target = f'[publish.out]\nfrom = "{view}"\n{self.kind} = {place}\n{settings}'
        self.site.feed(**{"columns": COLUMNS} | feed, more=target)
        self.view = view

    def load(self, on, *rows, header="id,day,v"):
        self.site.put(f"{on}.csv", "\n".join([header, *rows]) + "\n", on=on)
        self.site.run()

    def publish(self, code=0, **options):
        [result] = self.site.project.publish(**options)
        assert result["exit_code"] == code, result
        return result

    def refusal(self, code=2):
        return self.publish(code)["error"]

    def scan(self):
        url, options = str(self.folder), None
        if self.bucket:
            url = f"s3://{self.bucket.name}/out"
            key, secret = OFFLINE["AWS_ACCESS_KEY_ID"], OFFLINE["AWS_SECRET_ACCESS_KEY"]
            options = {"s3.endpoint": self.bucket.endpoint, "s3.access-key-id": key, "s3.secret-access-key": secret}
            options["s3.region"] = "us-east-1"
            if self.kind == "delta":
                options = {"aws_endpoint_url": self.bucket.endpoint, "aws_allow_http": "true"}
                options |= {"aws_access_key_id": key, "aws_secret_access_key": secret, "aws_region": "us-east-1"}
        return (pl.scan_delta if self.kind == "delta" else pl.scan_iceberg)(url, storage_options=options)

    def rows(self):
        return Counter(self.scan().collect().rows())

    def check(self, **options):
        """Publish, and compare the table with the view."""
        result, table = self.publish(**options), self.scan().collect()
        columns = ", ".join(f'"{column}"' for column in table.columns)
        assert Counter(table.rows()) == Counter(self.site.rows(f"select {columns} from {self.view}"))
        assert result["rows"] == len(table)
        return result

    def stored(self, prefix=""):
        if self.bucket:
            return {key.removeprefix("out/") for key in self.bucket.listing(f"out/{prefix}")}
        found = (str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())
        return {key for key in found if key.startswith(prefix)}
