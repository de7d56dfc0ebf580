#!/usr/bin/env bash
# Serves both bundles to 3D Slicer with MONAI Label, on this machine only.
# usage: monai_label.sh STUDIES [APP [PORT]]
#   STUDIES  a folder of NIfTI or NRRD scans; MONAI Label keeps the submitted boxes in it
#   APP      where the bundles and their trained weights live (default: monai-label-app); a later start keeps them
set -euo pipefail
[[ -d ${1:-} ]] || { sed -n '2,5s/^# //p' "$0" >&2; exit 2; }
studies=$(cd "$1" && pwd)
mkdir -p "${2:-monai-label-app}"
app=$(cd "${2:-monai-label-app}" && pwd)
port=${3:-8000}
cd "$(dirname "$0")/.."

# MONAI Label does not install beside current packages, so it has an environment of its own.
environment=$PWD/.venv-label
if ! { pwd; cat scripts/monai_label_requirements.txt; } | cmp -s - "$environment/installed"; then
    echo "Setting up .venv-label; the first time takes a few minutes."
    "${PYTHON:-python3.14}" -m venv --clear "$environment"
    packages=$("$environment/bin/python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
    # PyTorch's CUDA build takes 5 GB. Where .venv has it for this Python, hard links share its files.
    for shared in "${packages/.venv-label/.venv}"/{torch,torch-*,torchgen,functorch,triton*,nvidia*,cuda*}; do
        [[ ! -e $shared ]] || cp -Rl "$shared" "$packages"
    done
    "$environment/bin/python" -m pip install --quiet --requirement scripts/monai_label_requirements.txt
    "$environment/bin/python" -m pip install --quiet --no-deps monailabel==0.8.5 pydicom-seg==0.4.1 --editable .
    # The server imports two drawing functions of torchvision that detection never calls.
    stand_in=$packages/torchvision
    mkdir -p "$stand_in"
    touch "$stand_in/__init__.py"
    echo "make_grid = save_image = None" > "$stand_in/utils.py"
    { pwd; cat scripts/monai_label_requirements.txt; } > "$environment/installed"
fi
export PATH="$environment/bin:$PATH"

[[ -f $app/main.py ]] || cp -R "$environment/monailabel/sample-apps/monaibundle/." "$app"
bundles=$(cd bundles && echo *_detection)
for bundle in $bundles; do
    [[ -d $app/model/$bundle ]] || nodules export "$bundle" "$app/model"
done

export MONAI_LABEL_APP_DIR=$app MONAI_LABEL_STUDIES=$studies MONAI_LABEL_SERVER_PORT=$port PYTHONPATH=$app
# With any other zoo_source it asks the Model Zoo for its list, even of bundles that are already here.
export MONAI_LABEL_APP_CONF="{\"models\": \"${bundles// /,}\", \"zoo_source\": \"ngc\", \"sam2\": \"false\"}"
# Left alone, the server lets any web page that is open in a browser read its scans. `monailabel start_server`
# crashes on this setting, so uvicorn starts the server.
export MONAI_LABEL_CORS_ORIGINS="[\"http://127.0.0.1:$port\"]"
cd "$app"
exec python -m uvicorn monailabel.app:app --host 127.0.0.1 --port "$port"
