#!/usr/bin/env bash
# Trains the bundled readers, from the two that learnt SQuAD alone. Run it again to resume.
# usage: recipe/train.sh DATA SQUAD_READERS OUT
set -euo pipefail
data=$1 squad=$2 out=$3
recipe=$(dirname "$0")
files=(squad unanswerable everyday generated searches papers sentences stories scraps)
teacher=$squad/accurate

# stage NAME START DATA "a weight for each of the files" SETTINGS...
stage() {
  local name=$1 start=$2 folder=$out/$3 weights=($4) mix=()
  shift 4
  for at in "${!weights[@]}"; do
    mix+=(--train "$folder/${files[at]}.jsonl" --weight "${weights[at]}")
  done
  pyqa train "${mix[@]}" --dev "$folder/held.jsonl" --init "$out/$start" --out "$out/$name" \
    --teacher "$teacher" --teacher-on "$folder/squad.jsonl" --dropout 0.1 --keep-last --resume "$@"
}

for name in fast accurate; do
  [ -d "$out/$name-0" ] || python "$recipe/start.py" "$squad/$name" "$squad/accurate" "$out/$name-0"
done
# The early stages had only the everyday files that were written by then.
early=(base messages notices records rules short technical)
python "$recipe/build.py" "$data" "$out/data-1" --seed 0 --written 'base-*' \
  {messages,mixed,notices,prose,records,rules,short,technical}-01.txt
python "$recipe/build.py" "$data" "$out/data-2" --seed 1 --written "${early[@]/%/-*}" \
  'prose-0*' 'mixed-0[1-7]*' 'common-0[1-7]*'
python "$recipe/build.py" "$data" "$out/data-3" --seed 2
python "$recipe/build.py" "$data" "$out/data-4" --seed 3

stage accurate-1 accurate-0 data-1 "1 1 1 0.7 0.5 1 0.3 0.5" \
  --epochs 1 --schedule constant --lr 0.007 --batch-size 96 --negatives 0.1 --tuned-layers 1
accurate=(--batch-size 80 --tuned-layers 3)
stage accurate-2 accurate-1 data-2 "0.45 0.45 1.5 0.6 0.6 1 0.1 0.2" "${accurate[@]}" \
  --epochs 1 --schedule constant --lr 0.0045 --negatives 0.08 --seed 1
stage accurate-3 accurate-2 data-3 "0.62 0.12 1 0.3 0.7 1 0.05 0.1 0.7" "${accurate[@]}" \
  --epochs 2 --schedule cosine --lr 0.004 --negatives 0.1 --seed 2

fast=(--batch-size 96 --negatives 0.15)
stage fast-2 fast-0 data-2 "1 0.7 1.5 1 1 1 0.3 0.5" "${fast[@]}" \
  --epochs 2 --schedule constant --lr 0.0065 --seed 1
stage fast-3 fast-2 data-3 "1 0.2 1.2 0.6 1 1 0.15 0.3 1" "${fast[@]}" \
  --epochs 3 --schedule cosine --lr 0.005 --seed 2

teacher=$out/sharper-teacher
rm -rf "$teacher" && cp -r "$squad/accurate" "$teacher"
sed -i 's/"temperature": [0-9.]*/"temperature": 1.23/' "$teacher/config.json"
stage accurate-4 accurate-3 data-4 "1 0.1 0.6 0.2 0.5 1 0.03 0.05 0.7" "${accurate[@]}" \
  --epochs 1 --schedule cosine --lr 0.0025 --negatives 0.1 --seed 3 --threshold 0.65
stage fast-4 fast-3 data-4 "1.3 0.15 0.7 0.5 0.7 1 0.1 0.2 1" "${fast[@]}" \
  --epochs 2 --schedule cosine --lr 0.003 --seed 3 --threshold 0.65

"$recipe/../tools/bundle" "$out/fast-4" "$out/accurate-4"
