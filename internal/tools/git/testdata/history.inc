# The project with branches, a merge, tags and a remote.
source project
echo more >>a.txt; real commit -qam $'Extend a\nover two lines\n\nWith a body.\n\n\tand\ta tab   \n\nFixes: 12'; tick; real tag v1.2
real checkout -qb topic; sed -i 's/d = 4/d = 44/' src/m.py; real commit -qam 'Fix the bug' --author 'Ann Other <ann@example.com>'; tick
real mv src/deep/n.txt src/n.txt; echo 161 >>src/n.txt; real commit -qam 'Move n'; tick
real checkout -q main; echo new >docs/new.md; real add .; real commit -qm 'Add docs'; tick; real tag -a v1.10 -m $'Release\n\nNotes'
real merge -q --no-edit topic; tick; real rm -q logo.png; chmod -x run.sh; real commit -qam 'Tidy up'; tick
real branch side HEAD~2; real remote add origin https://example.invalid/r.git; real update-ref refs/remotes/origin/main HEAD~1
real update-ref refs/remotes/origin/far topic; real symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; real branch -q -u origin/main
