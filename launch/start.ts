// Starts omp in a tmux session of its own.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { pollUntil } from "../async";
import { EXIT_CODES, UserError } from "../errors";
import { isLive, type ListedSession, SessionList } from "../registry/list";
import { formatPath, getAgentDirectory } from "../registry/omp-directories";
import { UNTRUSTED } from "../registry/restore-policy";
import { LAUNCH_ENV, type Launch } from "../store/record";
import { getFlagName } from "../text";
import { SECOND } from "../time";
import { getShellEnv } from "./plugin-settings";
import { getScriptCommand } from "./script";
import { getCloseOnExitArgs, type PaneRequest, type ProcessSpec } from "./supervisor-protocol";
import { createTmuxSession, killPane, listPanes, type Pane, readLastLines } from "./tmux";

export interface LaunchSpec {
	path: string;
	/** For the session's record. */
	launch: Launch;
	/** omp's complete argument list. */
	flags: string[];
}

const START_TIMEOUT_MS = 60 * SECOND;
/** Linux rejects an argument of 128 KiB or more. */
const MAX_ARGUMENT_BYTES = 128_000;
const POLL_INTERVAL_MS = 0.2 * SECOND;
/** A pane whose command fails is kept, so one that is gone has exited with 0 or was closed by tmux. */
const PANE_CLOSED_TEXT =
	'The tmux session closed as omp started. Check the flags for omp, and turn off the tmux option "exit-unattached".';

export function findPane(name: string, path: string): Pane | undefined {
	return listPanes().find(pane => pane.name === name && pane.cwd === path);
}

export function createLaunchSpec(
	{ name, path, args }: Omit<Launch, "extra"> & { path: string },
	extra: string[] = [],
): LaunchSpec {
	return { path, launch: { name, args, extra }, flags: [...args, ...extra] };
}

export function requireDirectory(path: string): void {
	if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
		throw new UserError(`${formatPath(path)} is not a directory.`, EXIT_CODES.usage);
	}
}

export function requireOmp(): void {
	if (!Bun.which("omp")) throw new UserError("This needs omp, which is not on PATH.", EXIT_CODES.missing);
}

/** Returns this command's environment, which a running tmux server would otherwise replace with its own. */
function getLaunchEnvironment(): ProcessSpec["env"] {
	const env = getShellEnv();
	const { PI_CODING_AGENT_DIR } = env;
	// A relative path would resolve against the new working directory.
	return { ...env, PI_CODING_AGENT_DIR: PI_CODING_AGENT_DIR && resolve(PI_CODING_AGENT_DIR) };
}

export function createOmpProcessSpec({ launch, path, flags }: LaunchSpec, launchId: string): ProcessSpec {
	// Bun reads files in the directory where it starts, before omp can distrust them.
	const isUntrusted = flags.includes(UNTRUSTED);
	return {
		command: ["omp", ...(isUntrusted ? ["--cwd", path] : []), ...flags],
		cwd: isUntrusted ? getAgentDirectory() : path,
		env: { ...getLaunchEnvironment(), [LAUNCH_ENV]: JSON.stringify({ ...launch, id: launchId }) },
	};
}

function requireArgumentsWithinLimit(flags: string[]): void {
	const oversized = flags.find(flag => Buffer.byteLength(flag) > MAX_ARGUMENT_BYTES);
	if (oversized === undefined) return;
	const subject = oversized.startsWith("--") ? getFlagName(oversized).slice(0, 40) : "An argument";
	throw new UserError(
		`${subject} is over the limit of ${MAX_ARGUMENT_BYTES / 1000} kB for one argument of omp. Put the text in a file, and refer to it.`,
		EXIT_CODES.usage,
	);
}

export interface StartResult {
	pane: Pane;
	/** False if the pane was already running. */
	started: boolean;
}

/** Returns the live pane for `name` and `cwd`. If there is none, creates it with the result of `createRequest`. */
function ensurePane(name: string, cwd: string, createRequest: () => PaneRequest): StartResult {
	const slug = name.replace(/[^\p{L}\p{N}_-]+/gu, "-").slice(0, 30);
	let started = false;
	for (let attempt = 1; ; attempt++) {
		const pane = findPane(name, cwd);
		if (pane && (started || !pane.dead)) return { pane, started };
		if (started) throw new UserError(PANE_CLOSED_TEXT);
		if (pane) killPane(pane);
		requireDirectory(cwd);
		// Concurrent commands choose the same session name, and tmux lets only one of them create it.
		started = createTmuxSession(`omp-${slug}${attempt > 1 ? `-${attempt}` : ""}`, { name, cwd }, createRequest());
	}
}

/** Returns the pane for `spec`, and starts omp there under a supervisor unless it is already running. */
export function startOmp(spec: LaunchSpec): StartResult {
	return ensurePane(spec.launch.name, spec.path, () => {
		requireOmp();
		requireArgumentsWithinLimit(spec.flags);
		const launchId = crypto.randomUUID();
		return { spec: createOmpProcessSpec(spec, launchId), launchId };
	});
}

/** Runs its arguments until they exit with 0, three times at most. */
const RESTART_SCRIPT = `for attempt in 1 2 3; do "$@" && exec tmux ${getCloseOnExitArgs("$TMUX_PANE").join(" ")}; done`;
const RESTART_COMMAND = ["/bin/sh", "-c", RESTART_SCRIPT, "sh"];

/** Like `startOmp`, for one of this package's scripts. It has BUN_BE_BUN=1 in its environment, and restarts after a crash. */
export function startScript(options: { name: string; cwd: string; script: string; args: string[] }): StartResult {
	const { name, cwd, script, args } = options;
	const env = { ...getLaunchEnvironment(), BUN_BE_BUN: "1" };
	const command = [...RESTART_COMMAND, ...getScriptCommand(script, args)];
	return ensurePane(name, cwd, () => ({ spec: { command, cwd, env } }));
}

/** Polls the session list until `check` returns a value. Returns undefined after `timeoutMs`. */
export async function pollSessions<T>(
	timeoutMs: number,
	check: (sessions: ListedSession[]) => T | undefined,
): Promise<T | undefined> {
	const list = new SessionList();
	try {
		return await pollUntil(async () => check((await list.read()).sessions), {
			timeoutMs,
			intervalMs: POLL_INTERVAL_MS,
		});
	} finally {
		list.close();
	}
}

/** Waits until the omp in the pane has published its session, or has exited. */
async function waitForSessionOrExit(pane: Pane, timeoutMs = START_TIMEOUT_MS): Promise<ListedSession | "exited"> {
	const isAlive = () => listPanes().some(({ id, dead }) => id === pane.id && !dead);
	const found = await pollSessions(
		timeoutMs,
		sessions => sessions.find(session => isRunningIn(session, pane)) ?? (isAlive() ? undefined : "exited"),
	);
	if (found) return found;
	throw new UserError(
		'omp is running, but does not respond. Is the extension installed? Run "omp-auto-resume doctor".',
	);
}

/** Waits for the session of a newly started omp, and throws if omp exits first. */
export async function waitForSession(pane: Pane, timeoutMs?: number): Promise<ListedSession> {
	const found = await waitForSessionOrExit(pane, timeoutMs);
	if (found !== "exited") return found;
	const dead = listPanes().find(({ id }) => id === pane.id);
	if (!dead) throw new UserError(PANE_CLOSED_TEXT);
	const screen = readLastLines(dead);
	killPane(dead);
	throw new UserError(`omp exited as it started. ${screen}`.trim());
}

/** Finds the session in the named pane. If its omp is starting or exiting, waits until that has finished. */
export async function findRunningSession(name: string, path: string): Promise<ListedSession | undefined> {
	const pane = findPane(name, path);
	const found = pane && (await waitForSessionOrExit(pane));
	return found === "exited" ? undefined : found;
}

export function isRunningIn(session: ListedSession, pane: Pane): boolean {
	return isLive(session) && session.tmux?.pane === pane.id && session.launch?.name === pane.name;
}
