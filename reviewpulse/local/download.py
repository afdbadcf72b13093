"""Downloads packages into a folder: python -m reviewpulse.local.download conda|maven FOLDER PACKAGE...

It is a process of its own so that it can be stopped at any point, and its TLS set-up touches nothing else.
"""

import asyncio
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import truststore
from rich.progress import track


async def install_conda_packages(folder: Path, scratch: Path, specs: list[str]) -> None:
    import rattler

    client = rattler.Client.default_client()
    records = await rattler.solve(
        [os.environ.get("REVIEWPULSE_CONDA_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  {len(records)} packages, {megabytes:.0f} MB", flush=True)
    await rattler.install(records, folder, cache_dir=scratch / "packages", client=client)


def download_jars(folder: Path, scratch: Path, coordinates: list[str]) -> None:
    # A company's own certificate authority is in the system's store, which requests doesn't read.
    truststore.inject_into_ssl()
    from jgo.maven import MavenContext, PythonResolver

    mirror = os.environ.get("REVIEWPULSE_MAVEN_REPOSITORY")
    repositories = {"mirror": mirror.rstrip("/")} if mirror else None
    maven = MavenContext(repo_cache=scratch, local_repos=[], remote_repos=repositories, timeout=60)
    named, needed = PythonResolver().resolve([maven.create_dependency(each) for each in coordinates])
    jars = [dependency.artifact for dependency in named + needed]
    print(f"  {len(jars)} jars", flush=True)
    with ThreadPoolExecutor(8) as pool:
        paths = pool.map(lambda jar: jar.resolve(), jars)
        for path in track(paths, "  Downloading", len(jars), transient=True, disable=not os.isatty(1)):
            path.rename(folder / path.name)


def main(source: str, target: str, *packages: str) -> None:
    folder = Path(target)
    scratch = folder / ".download"
    try:
        scratch.mkdir(parents=True)
        if source == "conda":
            asyncio.run(install_conda_packages(folder, scratch, list(packages)))
        else:
            download_jars(folder, scratch, list(packages))
    except Exception as error:  # The two clients' errors share no base class.
        sys.exit("  " + re.sub(r"://[^/\s]*@", "://", str(error)))  # A mirror's URL may hold a password.
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
