# Bisects a job file of your repository on a Culprit server, and puts the result in the run's summary.
#
# Copy it to .github/workflows/, and give the repository:
#   the variable CULPRIT_URL      the server's address
#   the variable CULPRIT_PACKAGE  where pip gets Culprit: a wheel's URL, or git+https://...
#   the secret   CULPRIT_TOKEN    from `culprit token create ci`
name: Bisect LLVM

on:
  workflow_dispatch:
    inputs:
      job:
        description: The job file
        default: repro/job.toml
      good:
        description: A revision that works (found if empty)
      bad:
        description: A revision that fails (found if empty)

permissions:
  contents: read

jobs:
  bisect:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Culprit
        env:
          PACKAGE: ${{ vars.CULPRIT_PACKAGE }}
        run: pip install "$PACKAGE"
      - name: Bisect
        shell: bash
        env: # inputs pass through the environment, so that the shell never reads them as code
          CULPRIT_URL: ${{ vars.CULPRIT_URL }}
          CULPRIT_TOKEN: ${{ secrets.CULPRIT_TOKEN }}
          JOB: ${{ inputs.job }}
          GOOD: ${{ inputs.good }}
          BAD: ${{ inputs.bad }}
        # A job outlives the runner's time limit. With the key, a re-run follows the same job again.
        run: |
          culprit submit "$JOB" ${GOOD:+--good "$GOOD"} ${BAD:+--bad "$BAD"} \
            --idempotency-key "$GITHUB_REPOSITORY/$GITHUB_RUN_ID" --watch |
            tee >(sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY")
