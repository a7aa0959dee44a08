# Functions that fetch packages from PyPI and conda-forge, for the scripts that source this file.

fail() { echo "$*" >&2 && exit 1; }

# download FOLDER pip|conda PACKAGE... installs the packages, unless an earlier run finished that.
download() {
  local folder=$1 installer=$2 packages=("${@:3}")
  [[ $(cat "$folder/.packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  echo "Downloading ${packages[*]}" >&2
  rm -rf "$folder"
  if [[ $installer == pip ]]; then
    python3 -m pip install -q --target "$folder" "${packages[@]}"
  else
    command -v micromamba >/dev/null || fail "This needs micromamba, to install ${packages[*]}."
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "${packages[@]}"
  fi
  echo "${packages[*]}" >"$folder/.packages"
}
