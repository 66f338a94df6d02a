# shellcheck shell=bash
# The set-up that run, test and lint source. It keeps to bash 3.2, which is what macOS has.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv

# What Qt's X11 plugin and napari's OpenGL canvas load, by Debian's package names.
qt_packages=(
    fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri libglib2.0-0
    libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxcb-xinerama0 libxcb-xkb1
    libxkbcommon-x11-0
)

say() {
    printf '%s\n' "$*" >&2
}

# set_up_python EXTRAS: make .venv hold the project with these extras, and put it on PATH.
set_up_python() {
    local extras=$1 stamp=$venv/installed-from inputs installed=
    inputs=$(cat "$root/pyproject.toml" "$root/scripts/constraints.txt" | cksum)
    venv_works || make_venv
    [[ ! -f $stamp ]] || installed=$(<"$stamp")
    # A prefix match, because "app,dev" also serves for "app".
    if [[ $installed != "$inputs $extras"* ]]; then
        say "Installing napari-pnn in $venv. The first time, this takes a few minutes."
        rm -f "$stamp" # Written last, so that an interrupted install is run again.
        (cd "$root" && "$venv/bin/python" -m pip install --disable-pip-version-check \
            --constraint scripts/constraints.txt --editable ".[$extras]" >&2)
        printf '%s\n' "$inputs $extras" >"$stamp"
    fi
    export PATH=$venv/bin:$PATH
}

# A virtual environment's programs hold its path, so one that was moved or copied is no use.
venv_works() {
    [[ -x $venv/bin/python && -f $venv/bin/activate ]] && grep -qsF "$venv/bin/" "$venv/bin/pip"
}

make_venv() {
    local python
    if ! python=$(find_python); then
        say "napari-pnn needs Python 3.11 or newer. Install it, or set PYTHON to where it is."
        exit 1
    fi
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then # Debian packages it separately.
        install_system_packages "$(basename "$python")-venv" || exit 1
    fi
    "$python" -m venv --clear "$venv"
}

find_python() {
    local python
    for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 python3.14; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            printf '%s\n' "$python"
            return
        fi
    done
    return 1
}

# set_up_qt [PACKAGE...]: install what a window needs, and these. Much works without them.
set_up_qt() {
    install_system_packages "${qt_packages[@]}" "$@" ||
        say "Going on without them; windows may fail to open."
}

# install_system_packages PACKAGE...: on Debian and Ubuntu, install those that are missing, or
# print the command and fail. Elsewhere, do nothing.
install_system_packages() {
    [[ -f /etc/debian_version ]] || return 0
    local present package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    # Provided names count: newer releases renamed some libraries, such as libglib2.0-0t64.
    present=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides} \n' |
        grep '^installed ' | tr ',\n' '  ')
    for package in "$@"; do
        [[ $present == *" $package "* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
    if "${as_root[@]}" true 2>/dev/null; then
        say "Installing ${missing[*]}"
        "${as_root[@]}" apt-get update -qq >&2 || true # One dead source need not stop the rest.
        "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}" >&2 && return
    fi
    say "Some system packages are missing. To install them, run:"
    say "    sudo apt-get update && sudo apt-get install ${missing[*]}"
    return 1
}
