# The history, served as $url. The function up runs git there, and sound checks the repository in the working directory.
mkdir -p srv/project.git; cd srv/project.git
source history
real branch feature/a-rather-long-name HEAD~1; real update-ref refs/pull/7/head topic~1; real tag -a blob-tag -m Blob HEAD:a.txt; cd /workspace
real init -q; url=http://git.example.com/project.git; export GIT_SSL_NO_VERIFY=1
up() { real -C /workspace/srv/project.git "$@"; }; advance() { tick; echo "$1" >>/workspace/srv/project.git/a.txt; up commit -qam "$1"; }
sound() { real fsck --strict --full --no-dangling; }
