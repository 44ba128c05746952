// Reopens a session whose omp has exited, with the flags that it had.

import { existsSync } from "node:fs";
import { isPauseCause } from "../episode/retry-policy";
import { isLive, type ListedSession } from "../registry/list";
import { isSessionNamed } from "../registry/names";
import { getOfferReason, getRestoreError, getRestoreFlags } from "../registry/restore-policy";
import { formatOmpCommand, getResumeArguments } from "../registry/resume-command";
import { formatShellCommand } from "../shell";
import { SECOND } from "../time";
import type { Repository } from "./config";
import { removeCompletedPlanYolo } from "./plan-yolo";
import { findRunningSession, isRunningIn, type LaunchSpec, pollSessions, startOmp, waitForSession } from "./start";
import type { Pane } from "./tmux";

const RESTORE_TIMEOUT_MS = 20 * SECOND;

export interface RestorePlan extends LaunchSpec {
	session: ListedSession;
	file: string;
}

export interface RestoreError {
	session: ListedSession;
	/** The reason, and what the user can do. */
	advice: string;
}

export interface OpenResult {
	session: ListedSession;
	text: string;
}

export const compareNewestFirst = (a: ListedSession, b: ListedSession): number => b.updatedAt - a.updatedAt;

/** Finds the session's repository. A manually started session belongs to the first one in its directory. */
function findOwningRepository({ cwd, launch }: ListedSession, repositories: Repository[]): Repository | undefined {
	// A task runs in a worktree, so only its name identifies its repository.
	const taskOwner = launch?.taskId && repositories.find(({ name }) => launch.name === `${name}-task-${launch.taskId}`);
	return taskOwner || repositories.find(({ name, path }) => path === cwd && (!launch || launch.name === name));
}

/** Returns how to start omp again for `session`, without the flags that select a conversation, or why it cannot be. */
function createRelaunchSpec(session: ListedSession, repositories: Repository[]): LaunchSpec | RestoreError {
	const { cwd, launch } = session;
	const repository = findOwningRepository(session, repositories);
	const reason = getRestoreError(session, repository?.args);
	const flags = getRestoreFlags(session, repository?.args);
	if (reason || !flags) {
		return { session, advice: `${reason}. Add any other flags that it had to: ${formatOmpCommand(session)}` };
	}
	const name = launch?.name ?? repository?.name ?? session.name;
	const args = repository?.args ?? launch?.args ?? [];
	return { path: cwd, flags, launch: { ...launch, name, args, extra: launch?.extra ?? flags } };
}

export function planRestore(session: ListedSession, repositories: Repository[]): RestorePlan | RestoreError {
	const { file } = session;
	if (!file || !existsSync(file)) return { session, advice: "its conversation was not saved." };
	const spec = createRelaunchSpec(session, repositories);
	return "flags" in spec ? { ...spec, session, file, flags: removeCompletedPlanYolo(spec.flags, file) } : spec;
}

/** Returns the spec for an empty conversation in place of one that omp never saved, with the same id and flags. */
export function planReplacement(session: ListedSession, repositories: Repository[]): LaunchSpec | undefined {
	const spec = createRelaunchSpec(session, repositories);
	return "flags" in spec ? { ...spec, flags: [...spec.flags, "--session-id", session.id] } : undefined;
}

/** Returns the names to list for a plan. A manually started session has its own name and its repository's. */
export const getPlanNames = ({ launch, session }: RestorePlan): string[] => [launch.name, session.name];

export function isPlanNamed(plan: RestorePlan, name: string): boolean {
	return name === plan.launch.name || isSessionNamed(plan.session, name);
}

export const getUniqueLaunchName = ({ launch, session }: RestorePlan): string =>
	`${launch.name}-${session.id.slice(-6)}`;

/** Partitions the stopped sessions. Each reopenable one gets a name that is unique in its directory. */
export function planStoppedSessions(
	repositories: Repository[],
	all: ListedSession[],
): { reopenable: RestorePlan[]; unrestorable: RestoreError[] } {
	const compareLaunchedFirst = (a: ListedSession, b: ListedSession) => Number(!a.launch) - Number(!b.launch);
	const stopped = all
		.filter(({ state }) => state === "stopped")
		.sort(compareNewestFirst)
		.sort(compareLaunchedFirst);
	const plans = stopped.map(session => planRestore(session, repositories));
	const reopenable = plans.filter(plan => "flags" in plan);
	const usedNames = new Set(all.filter(isLive).map(({ launch, cwd }) => `${launch?.name}\0${cwd}`));
	for (const plan of reopenable) {
		const { launch, path } = plan;
		if (usedNames.has(`${launch.name}\0${path}`)) launch.name = getUniqueLaunchName(plan);
		usedNames.add(`${launch.name}\0${path}`);
	}
	return { reopenable, unrestorable: plans.filter(plan => "advice" in plan) };
}

/** `attended` keeps a wait that is not yet due, and starts no work at once. */
const RESTORE_MODE_FLAGS = {
	offer: (file: string) => ["--resume", file, "--auto-resume-offer"],
	attended: (file: string) => ["--resume", file],
	pause: (file: string) => ["--resume", file, "--auto-resume-overdue"],
	restore: (file: string) => ["--restore", file, "--auto-resume-overdue"],
};
type RestoreMode = keyof typeof RESTORE_MODE_FLAGS;

function getRestoreMode(session: ListedSession): RestoreMode {
	if (session.state !== "stopped" || getOfferReason(session, Date.now())) return "offer";
	// Only --restore restores interrupted subagents. It leaves a failed turn to its wait, but would send a paused one.
	const cause = session.wait?.stop?.cause;
	return cause && isPauseCause(cause) ? "pause" : "restore";
}

/** Returns the spec that reopens the plan's session in `mode`, which defaults to what `up` does. */
export function getRestoreSpec(plan: RestorePlan, mode = getRestoreMode(plan.session)): LaunchSpec {
	return { ...plan, flags: [...plan.flags, ...RESTORE_MODE_FLAGS[mode](plan.file)] };
}

export function reopenAttended(plan: RestorePlan): Pane {
	return startOmp(getRestoreSpec(plan, getRestoreMode(plan.session) === "offer" ? "offer" : "attended")).pane;
}

function hasWorkedSinceReopened({ spans }: ListedSession): boolean {
	const since = spans.slice(spans.findLastIndex(({ activity }) => activity === "stopped") + 1);
	return since.some(({ activity }) => activity !== "idle");
}

/** Waits for the reopened session to take up its work, and describes the result. */
async function confirmRestore(plan: RestorePlan, mode: RestoreMode, pane: Pane): Promise<OpenResult> {
	const session = await waitForSession(pane);
	if (plan.session.state !== "stopped") return { session, text: "reopened" };
	if (mode === "offer") {
		const reason = getOfferReason(plan.session, Date.now());
		const command = formatShellCommand(getResumeArguments(session, session.name));
		return {
			session,
			text: `reopened, but not resumed${reason ? `, since ${reason}` : ""} ("${command}" continues it)`,
		};
	}
	if (plan.session.wait) return { session, text: "reopened, with its wait" };
	const working = await pollSessions(RESTORE_TIMEOUT_MS, sessions =>
		sessions.find(one => isRunningIn(one, pane) && hasWorkedSinceReopened(one)),
	);
	if (working) return { session: working, text: "reopened, and continuing where it was cut off" };
	return { session, text: "reopened, but omp has not continued the turn that was cut off" };
}

/** If an omp already runs under the plan's name, returns its session with `started` false. */
export async function reopenSession(
	plan: RestorePlan,
	mode = getRestoreMode(plan.session),
): Promise<OpenResult & { started: boolean }> {
	const running = await findRunningSession(plan.launch.name, plan.path);
	if (running) return { session: running, text: "already running", started: false };
	const { pane, started } = startOmp(getRestoreSpec(plan, mode));
	if (!started) return { session: await waitForSession(pane), text: "already running", started };
	return { ...(await confirmRestore(plan, mode, pane)), started };
}
