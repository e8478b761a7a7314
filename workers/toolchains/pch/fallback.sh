# ccache's prefix command. A header that a file never asked for can break it, so such a file is compiled without.
[[ " $* " == *" -include-pch "* ]] || exec "$@"
"$@" 2>/dev/null && exit
plain=()
while (($#)); do
  if [[ $1 == -Xclang && $2 == -include?(-pch) ]]; then shift 4; else plain+=("$1") && shift; fi
done
exec "${plain[@]}"
