#!/usr/bin/env bash
# Install compscore outside the checkout, from a wheel and then from a git URL, and run the demo
# with each. The wheel is built from the working tree, and the git URL gives the last commit.
#
#   scripts/check_install.sh WORK_DIR [options for compscore demo]
set -euo pipefail

[ $# -ge 1 ] || { sed -n '2,5s/^# \?//p' "$0" >&2; exit 64; }
checkout=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
cd "$(mktemp -d "$1/install.XXXXXX")"
shift
unset PYTHONPATH

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps "$checkout"
wheel=$(echo compscore_bids-*.whl)

# Templates, presets and the demo's story are easy to leave out, since no import misses them.
tracked=$(git -C "$checkout" ls-files bids_app compscore_core plugins/compscore_plugins)
packed=$(venv/bin/python -m zipfile --list "$wheel" | cut -d ' ' -f 1)
if grep -vxF "$packed" <<<"${tracked//plugins\/compscore_plugins/compscore_plugins}"; then
    echo "These files are not in the wheel." >&2
    exit 1
fi

# One environment and one cache serve both, so the dependencies and the scores are paid for once.
for way in wheel git; do
    if [ $way = wheel ]; then source=$wheel; else source=git+file://$checkout; fi
    venv/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$source"
    venv/bin/compscore demo "demo-$way" --work-dir cache "$@"
    for analysis in parcels surface reading; do
        test -s "demo-$way/$analysis/group.html"
    done
    venv/bin/pip uninstall --quiet --yes compscore-bids
done
echo "Both installations work. The demos are in $PWD."
