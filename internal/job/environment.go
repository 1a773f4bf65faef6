package job

// Root is where every backend shows the workspace.
const Root = "/workspace"

// BaseEnv returns the environment that every job starts from, on every backend.
func BaseEnv() []string {
	return []string{
		"GIT_OPTIONAL_LOCKS=0",
		"HOME=/root",
		"LANG=C.UTF-8",
		"PATH=/usr/local/bin:/usr/bin:/bin",
		"TZ=UTC",
	}
}

// SystemGitConfig is /etc/gitconfig on every backend. Inode numbers and change times differ
// between backends, so git must not trust them. A gc that detached would become a service.
const SystemGitConfig = `[user]
	name = Berth
	email = agent@berth.invalid
[core]
	checkStat = minimal
	trustctime = false
[gc]
	autoDetach = false
[init]
	templateDir = ` + GitTemplateDir + `
`
