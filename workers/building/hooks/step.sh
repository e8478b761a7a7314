# Runs each of Ninja's commands that is no compile. The arguments are its outputs.
# The command itself follows them as a comment, which spares quoting it.
mapfile -d '' caller </proc/$PPID/cmdline
command=${caller[2]#*; exit \# } hooks=${0%/*}

# What the last build made is there only for Ninja to compare with.
for output; do [[ ! $output -ef $CULPRIT_BEFORE/$output ]] || rm -- "$output"; done

words='[^][&|;<>$`*?]*'
table="^(cd [^&]+ && )([^ ]+-tblgen $words\\.td ($words )?-o $words(&& [^ ]+ -E cmake_transform_depfile [^&|;]+)?)\$"
archive='^: && [^ ]+ -E rm -f [^ ]+ && [^ ]+/llvm-ar D?qc [^ ]+ +(--thin +)?([-+./_[:alnum:] ]+) && [^ ]+/llvm-ranlib [^&]+ && :$'
if [[ ! $CULPRIT_CANNOT_WATCH && $command =~ $table ]]; then
  /bin/sh -c "${BASH_REMATCH[1]}/bin/sh '$hooks/run.sh' tables ${BASH_REMATCH[2]}" || exit
elif [[ $CULPRIT_RECORDS && ! $CULPRIT_CANNOT_WATCH && $command =~ $archive ]]; then  # it reads only its objects
  read -ra objects <<<"${BASH_REMATCH[2]}"
  /bin/sh -c "$command" && /bin/sh "$hooks/run.sh" archives "$1" "${objects[@]}" || exit
elif [[ $CULPRIT_STEPS ]]; then
  /bin/sh "$hooks/watch.sh" "$CULPRIT_STEPS/$$.$RANDOM" /bin/sh -c "$command" || exit
else
  /bin/sh -c "$command" || exit
fi

# With its old time, an output that came out the same makes nothing else run again. Any other must look new.
for output; do
  if cmp -s -- "$output" "$CULPRIT_BEFORE/$output"; then
    touch -h -r "$CULPRIT_BEFORE/$output" -- "$output"
  elif [[ -f $CULPRIT_BEFORE/$output ]]; then
    touch -ch -- "$output"
  fi
done
