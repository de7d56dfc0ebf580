# Sourced by demo.sh and test.sh: makes .venv with the package and the given extras, and activates it.
# It installs again only when setup.cfg has changed or the checkout has moved.
use_environment() {
    local extras=${1:-} stamp
    cd "$(dirname "${BASH_SOURCE[0]}")/.."
    stamp=".venv/installed$extras"
    if ! { pwd; cat setup.cfg; } | cmp -s - "$stamp"; then
        echo "Setting up .venv; the first time takes a few minutes."
        "${PYTHON:-python3.14}" -m venv .venv
        .venv/bin/python -m pip install --quiet --editable ".$extras" ${TORCH:+"torch==$TORCH"}
        { pwd; cat setup.cfg; } > "$stamp"
    fi
    export PATH="$PWD/.venv/bin:$PATH"
}
