// Opens and closes the omp session of a task.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../errors";
import { findApprovalMode, parseApprovalMode } from "../launch/approval-mode";
import type { Repository } from "../launch/config";
import { getRestoreSpec, planRestore, reopenAttended } from "../launch/restore";
import { createLaunchSpec, findPane, type LaunchSpec, startOmp } from "../launch/start";
import { stopPane } from "../launch/stop";
import type { Pane } from "../launch/tmux";
import { controlSession } from "../registry/control";
import { isLive, type ListedSession, readSessions } from "../registry/list";
import { isSaved } from "../registry/resume-command";
import type { Task } from "../store/task";
import { findRepository, getSessionName } from "./task";

/** No task of this repository can start. */
export class BacklogError extends UserError {}

export async function findTaskSession({ sessions }: Task): Promise<ListedSession | undefined> {
	return (await readSessions()).all.find(({ id }) => id === sessions.at(-1)?.id);
}

/** A worktree lacks the checkout's uncommitted `.omp` settings, and must not get a wider approval mode through that. */
async function getApprovalFlags({ inPlace, repositoryPath }: Task, args: string[]): Promise<string[]> {
	if (inPlace || parseApprovalMode(args) || !existsSync(join(repositoryPath, ".omp"))) return [];
	const mode = await findApprovalMode(repositoryPath, args);
	if (!mode) throw new BacklogError(`"omp config get tools.approvalMode" failed in ${repositoryPath}.`);
	return mode === "yolo" ? [] : ["--approval-mode", mode];
}

/** `--session-id` opens the saved conversation with that id, or else starts one. */
async function createSessionIdSpec(task: Task, directory: string, args: string[]): Promise<LaunchSpec> {
	const { launch, flags } = createLaunchSpec({ name: getSessionName(task), path: directory, args });
	const sessionId = task.sessions.at(-1)?.id ?? "";
	const allFlags = [...flags, ...(await getApprovalFlags(task, args)), "--session-id", sessionId];
	return { path: directory, launch: { ...launch, taskId: task.id }, flags: allFlags };
}

/** Plans the restore as for a repository in the task's directory, so that the repository's present `args` apply. */
function planTaskRestore(task: Task, session: ListedSession, repository: Repository | undefined) {
	const plan = planRestore(
		session,
		repository ? [{ ...repository, name: getSessionName(task), path: session.cwd }] : [],
	);
	if ("advice" in plan) throw new UserError(`Its session was not reopened: ${plan.advice}`);
	return plan;
}

/** Returns how the runner starts the task's omp. It continues the work of `previous`, if that was saved. */
export async function createTaskLaunchSpec(
	task: Task,
	directory: string,
	repository: Repository,
	previous: ListedSession | undefined,
): Promise<LaunchSpec> {
	if (previous && isSaved(previous)) return getRestoreSpec(planTaskRestore(task, previous, repository));
	return createSessionIdSpec(task, directory, repository.args);
}

/** Returns the pane of the task's omp. If it has none, reopens its last conversation, and starts no work. */
export async function openTaskPane(task: Task, repositories: Repository[]): Promise<Pane> {
	const { id, workspace, sessions } = task;
	const pane = workspace && findPane(getSessionName(task), workspace.directory);
	if (pane && !pane.dead) return pane;
	if (!workspace || !existsSync(sessions.at(-1)?.file ?? ""))
		throw new UserError(`Task ${id} has no conversation yet.`);
	const session = await findTaskSession(task);
	if (session && isLive(session)) throw new UserError(`Task ${id} is open outside this tmux server.`);
	const repository = findRepository(repositories, task);
	if (session) return reopenAttended(planTaskRestore(task, session, repository));
	// The session's record has expired.
	if (!repository) throw new UserError(`The config no longer has ${task.repository}, so its args are unknown.`);
	return startOmp(await createSessionIdSpec(task, workspace.directory, repository.args)).pane;
}

/** Ends the task's omp, and cancels any unfinished work in its session, so that `up` does not continue it. */
export async function closeTaskSession(task: Task): Promise<void> {
	if (!task.workspace || task.sessions.length === 0) return;
	const pane = Bun.which("tmux") ? findPane(getSessionName(task), task.workspace.directory) : undefined;
	if (pane) await stopPane(pane, "down");
	const session = await findTaskSession(task);
	if (session?.state === "stopped") await controlSession(session, { type: "cancel" });
}
