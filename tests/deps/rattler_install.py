"""Installs packages from conda-forge in a folder: PREFIX [--no-deps] PACKAGE..."""

import asyncio
import re
import sys

import rattler


async def main(prefix, words):
    specs = [word for word in words if word != "--no-deps"]
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    if "--no-deps" in words:
        names = {re.split("[=<>]", spec)[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
