"""Runs three offload reports on real released compilers. It needs no GPU, and no clone."""

import json
import subprocess
import sys
from pathlib import Path

# Report -> the releases to try, and what is known of them.
EXPECTED = {
    "57656": {"14": "good", "15": "bad", "16": "good"},
    "64360": {"15": "other", "16": "good"},
    "147023": {"16": "other", "19": "bad", "22": "bad"},
}


def main() -> None:
    print("The compilers are Debian's and the CUDA tools are conda-forge's: about 1 GB to download, once.", flush=True)
    surprises = []
    for report, expected in EXPECTED.items():
        job = Path(__file__).parent / report / "job.toml"
        command = [sys.executable, "-m", "culprit", "releases", str(job), "--versions", ",".join(expected), "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(done.returncode)
        survey = json.loads(done.stdout)
        for release in survey["releases"]:
            print(f"{report:7} {release['version']:7} {release['verdict']:6} {release['reason'][:120]}".rstrip())
        print(f"{report:7} {survey['summary']}\n", flush=True)
        if [release["verdict"] for release in survey["releases"]] != list(expected.values()):
            surprises.append(f"{report} should have given {expected}.")
    if surprises:
        sys.exit(" ".join(surprises))


if __name__ == "__main__":
    main()
