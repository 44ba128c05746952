// Wording that the preflight checks of `/auto-resume status` and `up` share.

export function describeApprovalRisk(approvalMode: string | undefined): string | undefined {
	if (!approvalMode || approvalMode === "yolo") return undefined;
	return `The approval mode is ${approvalMode}, so the agent will stop to ask.`;
}
