# A small project with one commit. Its files are older than its index.
real init -q -b main && mkdir -p src/deep docs
seq 1 40 >a.txt; printf 'def one():\n    return 1\n\n\ndef two():\n    a = 1\n    b = 2\n    c = 3\n    d = 4\n    return 2\n' >src/m.py
seq 100 160 >src/deep/n.txt; echo guide >docs/guide.md; echo 'echo hi' >run.sh; chmod +x run.sh; ln -s a.txt link
printf '*.log\nbuild/\n!keep.log\n' >.gitignore; printf 'PNG\0\1\2' >logo.png; echo spaced >'with space.txt'; echo accent >é.txt
find . -path ./.git -prune -o -exec touch -h -d 2020-01-01 {} +; real add -A; real commit -qm 'First commit'; tick
