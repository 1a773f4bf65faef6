package coordinator

import "github.com/berth/berth/pkg/api"

// endpoints lists the whole NATS API, but for the later parts of uploads.
func (c *Coordinator) endpoints() map[string]handler {
	return map[string]handler{
		api.SubjectExec:      typed(c.exec),
		api.SubjectExplain:   typed(c.explainJob),
		api.SubjectJobRead:   typed(c.readJob),
		api.SubjectJobKill:   typed(c.killJob),
		api.SubjectJobList:   typed(c.listJobs),
		api.SubjectJobInput:  attaching(c.feedJob),
		api.SubjectJobResize: typed(c.resizeJob),
		api.SubjectJobSignal: typed(c.signalJob),

		api.SubjectPortDial:  typed(c.dialPort),
		api.SubjectPortWrite: attaching(c.writePort),
		api.SubjectPortRead:  typed(c.readPort),
		api.SubjectPortClose: typed(c.closePort),

		api.SubjectStat:      typed(c.stat),
		api.SubjectRead:      typed(c.read),
		api.SubjectFind:      typed(c.find),
		api.SubjectGrep:      typed(c.grep),
		api.SubjectWatch:     typed(c.watch),
		api.SubjectChange:    attaching(c.change),
		api.SubjectPublish:   typed(c.publish),
		api.SubjectUnpublish: typed(c.unpublish),

		api.SubjectLog:      typed(c.log),
		api.SubjectDiff:     typed(c.diff),
		api.SubjectSnapshot: typed(c.snapshot),
		api.SubjectRestore:  typed(c.restore),
		api.SubjectUndo:     typed(c.undo),
		api.SubjectFork:     typed(c.fork),
		api.SubjectMerge:    typed(c.merge),
		api.SubjectCheckout: typed(c.checkout),

		api.SubjectWorkspaceGet:       typed(c.getWorkspace),
		api.SubjectWorkspaceList:      typed(c.listWorkspaces),
		api.SubjectWorkspaceConfigure: typed(c.configureWorkspace),
		api.SubjectWorkspaceDelete:    typed(c.deleteWorkspace),
		api.SubjectMachineReset:       typed(c.resetMachine),

		api.SubjectImagePut:    attaching(c.putImage),
		api.SubjectImageList:   typed(c.listImages),
		api.SubjectImageDelete: typed(c.deleteImage),

		api.SubjectPolicyPush:      attaching(c.pushPolicy),
		api.SubjectPolicyReset:     typed(c.resetPolicy),
		api.SubjectTenantConfigure: typed(c.configureTenant),
		api.SubjectTenantList:      typed(c.listTenants),
		api.SubjectTokenCreate:     typed(c.createToken),
		api.SubjectTokenList:       typed(c.listTokens),
		api.SubjectTokenRevoke:     typed(c.revokeToken),
		api.SubjectSecretSet:       typed(c.setSecret),
		api.SubjectSecretList:      typed(c.listSecrets),
		api.SubjectSecretDelete:    typed(c.deleteSecret),

		api.SubjectStatus:   typed(c.status),
		api.SubjectActivity: typed(c.activity),
		api.SubjectAudit:    typed(c.audit),
		api.SubjectFsck:     typed(c.fsck),
		api.SubjectGC:       typed(c.gc),
		api.SubjectRecover:  typed(c.recoverHeads),
	}
}
