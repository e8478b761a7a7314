# Runs TableGen through ccache, which takes it for a compiler, and an archive of its tables for the object.
set -e
if [[ $TABLES_STAGE ]]; then  # as ccache's prefix command, after a miss
  mapfile -d '' command <"$TABLES_STAGE/command"
  "${command[@]}"
  cd "$TABLES_STAGE/tables"
  exec cmake -E tar cf ../tables.o -- *
fi

# Some tables come as several files, so each is written into an empty folder.
command=() input= output= depfile= previous=
for word; do
  case $previous:$word in
    -o:*) output=$word stage=$word.stage word=$stage/tables/${word##*/} ;;
    -d:*) depfile=$word word=$stage/reads ;;
    *.td) input=$word ;;
  esac
  command+=("$word") previous=$word
done
[[ $1 == *-tblgen && $input && $output && $depfile ]] || exec "$@"

rm -rf "$stage" && mkdir -p "$stage/tables"
printf '%s\0' "${command[@]}" >"$stage/command"
# Only compiles are counted, so these stay out of the log.
TABLES_STAGE=$stage CCACHE_PREFIX="/bin/bash $0" CCACHE_EXTRAFILES=$stage/command CCACHE_STATSLOG= \
  ccache "$1" -c -x c "$input" -MD -MF "$stage/reads" -o "$stage/tables.o"
(cd "$stage/tables" && cmake -E tar xf ../tables.o)
cmake -E copy_if_different "$stage"/tables/* "$(dirname "$output")"
reads=$(<"$stage/reads")
echo "$output:${reads#*:}" >"$depfile"
rm -r "$stage"
