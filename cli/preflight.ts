// The preflight check that ends `up`. A running omp checks itself. Otherwise the settings and the last record are used.

import { findApprovalMode } from "../launch/approval-mode";
import { readSettingsOrDefaults } from "../launch/plugin-settings";
import { describeApprovalRisk } from "../presentation/preflight";
import { controlSession } from "../registry/control";
import { isLive, type ListedSession, readSessions } from "../registry/list";
import { getDataDirectory } from "../registry/omp-directories";
import { getDeadline, getDeadlineName, readDeadlines } from "../store/deadlines";
import { printLine, wrapText } from "./output";
import { formatPreflightFindings, type PreflightResult } from "./preflight-lines";

export interface PreflightTarget {
	name: string;
	path: string;
	/** omp's flags. */
	args: string[];
}

async function findRisks({ path, args }: PreflightTarget, session: ListedSession | undefined): Promise<string[]> {
	const isRunning = session !== undefined && isLive(session);
	const risks = isRunning ? (await controlSession(session, { type: "preflight" })).risks : undefined;
	if (risks) return risks;
	const approvalMode = (await findApprovalMode(path, args)) ?? session?.commandLine?.approvalMode;
	return [
		approvalMode
			? describeApprovalRisk(approvalMode)
			: "The approval mode is unknown, since omp's settings could not be read.",
		isRunning &&
			'Its omp did not respond to the preflight check, and may ignore --until. Restart it with "down" and "up".',
	].filter(risk => typeof risk === "string");
}

async function checkTarget(target: PreflightTarget, sessions: ListedSession[]): Promise<PreflightResult> {
	const { name, path } = target;
	const [session] = sessions
		.filter(({ launch }) => launch && getDeadlineName(launch) === name)
		.sort((a, b) => Number(isLive(b)) - Number(isLive(a)) || b.updatedAt - a.updatedAt);
	return {
		name,
		settings: readSettingsOrDefaults(path),
		deadline: getDeadline(readDeadlines(getDataDirectory()), name),
		provider: session?.model?.split("/")[0],
		risks: await findRisks(target, session),
	};
}

export async function printPreflightCheck(targets: PreflightTarget[]): Promise<void> {
	const { all } = await readSessions();
	const results = await Promise.all(targets.map(target => checkTarget(target, all)));
	// Read again, since each running omp has just stored its usage report.
	const { accounts } = await readSessions();
	printLine("");
	printLine("Before you leave:");
	for (const finding of formatPreflightFindings(results, accounts, Date.now())) {
		for (const line of wrapText(finding, "  ")) printLine(line);
	}
}
