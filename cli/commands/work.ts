import { basename } from "node:path";
import { confirm, select } from "@clack/prompts";
import { UserError } from "../../errors";
import { Config, type Repository } from "../../launch/config";
import { isPlanNamed, planStoppedSessions, type RestoreError, reopenAttended } from "../../launch/restore";
import { createLaunchSpec, startOmp } from "../../launch/start";
import { attachPane, listPanes, type Pane } from "../../launch/tmux";
import { readSessions } from "../../registry/list";
import type { Task } from "../../store/task";
import { openTaskPane } from "../../tasks/session";
import { readBacklog } from "../../tasks/store";
import { findSessionRepository, getSessionName } from "../../tasks/task";
import { isInTaskWorktree } from "../../tasks/worktree";
import { awaitUserInput, hasTerminal, requireTerminal } from "../ask";
import { escapeControls, printError, printLine } from "../output";

async function selectPane(panes: Pane[]): Promise<Pane | undefined> {
	if (panes.length <= 1) return panes[0];
	requireTerminal(`Name one of this directory's sessions: ${panes.map(pane => pane.name).join(", ")}`);
	return awaitUserInput(
		select({
			message: "Which session?",
			options: panes.map(pane => ({ value: pane, label: escapeControls(pane.name) })),
		}),
	);
}

/** Prints why sessions were not reopened. On a terminal it also prompts, since tmux would hide the text at once. */
async function confirmNewConversation(unrestorable: RestoreError[]): Promise<void> {
	for (const { session, advice } of unrestorable) printError(`${session.name}: stopped, and not reopened: ${advice}`);
	if (!hasTerminal()) return printError("Starting a new conversation instead.");
	const isConfirmed = await awaitUserInput(confirm({ message: "Start a new conversation instead?" }));
	if (!isConfirmed) throw new UserError("Nothing was started.");
}

interface WorkTarget {
	name: string | undefined;
	path: string;
	extra: string[];
}

/** Reopens the directory's stopped session, or starts a new one. Arguments for omp always mean a new one. */
async function openPane({ name, path, extra }: WorkTarget, repositories: Repository[]): Promise<Pane> {
	const { reopenable, unrestorable } = planStoppedSessions(
		repositories,
		extra.length > 0 ? [] : (await readSessions()).all,
	);
	const stopped = reopenable.find(plan => plan.path === path && (name === undefined || isPlanNamed(plan, name)));
	if (stopped) return reopenAttended(stopped);
	const unrestorableHere = unrestorable.filter(({ session }) => session.cwd === path && session.mode === "tui");
	if (unrestorableHere.length > 0) await confirmNewConversation(unrestorableHere);
	const here = repositories.filter(repository => repository.path === path);
	const repository = here.find(repository => repository.name === name) ?? here[0];
	const newName = name ?? repository?.name ?? basename(path);
	return startOmp(createLaunchSpec({ name: newName, path, args: repository?.args ?? [] }, extra)).pane;
}

/** Finds the task that `name` gives by its id or its session's name. With no name, finds the task of this worktree. */
function findTask(name: string | undefined): Task | undefined {
	// Any other name does not need the backlog, which may be unreadable.
	const isTaskName = name === undefined ? isInTaskWorktree(process.cwd()) : /^\d+$|-task-\d+$/.test(name);
	return (isTaskName ? readBacklog().tasks : []).find(task =>
		name === undefined
			? task.workspace?.directory === process.cwd()
			: [`${task.id}`, getSessionName(task)].includes(name),
	);
}

async function findOrOpenPane(name: string | undefined, extra: string[]): Promise<Pane> {
	const panes = listPanes().filter(pane => !pane.dead);
	const { repositories } = new Config();
	const task =
		extra.length > 0 || repositories.some(repository => repository.name === name) ? undefined : findTask(name);
	if (task) return openTaskPane(task, repositories);
	const hereByName = panes.some(pane => pane.name === name && pane.cwd === process.cwd());
	const named = hereByName ? undefined : repositories.find(repository => repository.name === name);
	const path = named?.path ?? process.cwd();
	const isNamedTaskPane = (pane: Pane) => named && extra.length === 0 && findSessionRepository(pane.name) === name;
	const pane = await selectPane(
		panes.filter(pane => (pane.cwd === path && (name === undefined || pane.name === name)) || isNamedTaskPane(pane)),
	);

	if (pane && extra.length > 0) printError(`${pane.name} is already running, so omp's arguments were not used.`);
	return pane ?? openPane({ name, path, extra }, repositories);
}

export async function runWork(name: string | undefined, extra: string[]): Promise<void> {
	const pane = await findOrOpenPane(name, extra);
	if (hasTerminal()) process.exitCode = await attachPane(pane.id);
	else printLine(`${pane.name} is running. From a terminal: tmux attach -t ${pane.id}`);
}
