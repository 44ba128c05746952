import { confirm } from "@clack/prompts";
import { getErrorMessage } from "../../errors";
import { Config } from "../../launch/config";
import { createNameFilter } from "../../launch/name-filter";
import { stopPane } from "../../launch/stop";
import { listPanes, type Pane } from "../../launch/tmux";
import { deactivateBacklogs } from "../../tasks/activation";
import { getBacklogStatuses } from "../../tasks/status";
import { readBacklog } from "../../tasks/store";
import { findSessionRepository } from "../../tasks/task";
import { awaitUserInput, requireTerminal } from "../ask";
import { escapeControls, printError, printLine, printResult } from "../output";

/** A repository's name also selects the panes of its tasks. */
const getPaneNames = ({ name }: Pane): string[] => [name, findSessionRepository(name) ?? name];

/** An unreadable backlog must not block `down`. */
function listRunningBacklogs(): string[] | undefined {
	try {
		return getBacklogStatuses(readBacklog()).flatMap(({ repository, isActive }) => (isActive ? repository : []));
	} catch (error) {
		printError(getErrorMessage(error));
		return undefined;
	}
}

/** Reads the config only for a name that is not running, so that an invalid config cannot block `down`. */
function createFilter(names: string[], running: string[]): (name: string) => boolean {
	const notRunning = names.filter(name => !running.includes(name));
	const configured = notRunning.length > 0 ? new Config().repositories.map(({ name }) => name) : [];
	const isSelected = createNameFilter(names, [...running, ...configured]);
	for (const name of notRunning) printLine(`${name}: not running`);
	return isSelected;
}

export async function runDown(names: string[], { yes }: { yes?: boolean }): Promise<void> {
	const runningBacklogs = listRunningBacklogs();
	const isSelected = createFilter(names, [...listPanes().flatMap(getPaneNames), ...(runningBacklogs ?? [])]);
	const selectPanes = () => listPanes().filter(pane => getPaneNames(pane).some(isSelected));
	const backlogs = runningBacklogs?.filter(isSelected) ?? [];
	const targets = [...selectPanes().map(({ name }) => name), ...backlogs.map(name => `the backlog of ${name}`)];
	if (targets.length === 0 && names.length === 0) printLine("No launched session is running.");
	if (targets.length > 0 && !yes) {
		requireTerminal("Use --yes.");
		const message = `End ${targets.map(escapeControls).join(", ")}?`;
		if (!(await awaitUserInput(confirm({ message, initialValue: false })))) return printLine("Nothing was ended.");
	}
	// First, so that the runner starts no task in place of one that is ended below.
	if (runningBacklogs) await deactivateBacklogs(isSelected);
	for (const name of backlogs) printLine(`${name}: its backlog is stopped`);
	await Promise.all(
		selectPanes().map(async pane => {
			const ended = await stopPane(pane, "down");
			printResult(pane.name, ended, ended ? "ended" : "its pane is closed, but omp is still shutting down");
		}),
	);
}
