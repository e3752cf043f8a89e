# Runs a CMake project's HIP tests under the race detector, and shows each race at its line in code scanning.
# Copy it to .github/workflows/, and set the repository variable ROCJITSU_URL to where you clone rocjitsu from.
name: GPU tests
on: [push, pull_request]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  races:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - name: Install rocjitsu and Debian's ROCm
        env:
          ROCJITSU_URL: ${{ vars.ROCJITSU_URL }}
        run: |
          git clone --depth 1 "$ROCJITSU_URL" /tmp/rocjitsu
          cargo install --locked --path /tmp/rocjitsu/crates/rocjitsu
          /tmp/rocjitsu/scripts/install-packages.sh cmake
          /tmp/rocjitsu/scripts/setup-rocm.sh /opt/rocm
          echo /opt/rocm >> "$GITHUB_PATH"
      - run: rocjitsu doctor
      - run: cmake -S . -B build -DCMAKE_CXX_COMPILER=hipcc && cmake --build build
      - run: rocjitsu --target gfx950 --plugin race:sarif=races.sarif --error-exitcode 1 -- ctest --test-dir build --verbose
      - name: Upload the findings, even though they have failed the tests
        if: ${{ !cancelled() && hashFiles('races.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: races.sarif
          category: rocjitsu
