// Runs a repository's `check` command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { withTimeout } from "../async";
import type { CheckResult } from "../store/task";
import { SECOND } from "../time";

const MAX_OUTPUT_LENGTH = 4000;
const PIPE_CLOSE_TIMEOUT_MS = SECOND;

interface CheckOptions {
	/** A shell command from the user's config. */
	command: string;
	directory: string;
	timeoutMs: number;
	/** Kills the check. */
	signal?: AbortSignal;
}

/** Runs `command` in a process group of its own, and kills that group at the end, so that no child outlives it. */
export async function runCheck(options: CheckOptions): Promise<Omit<CheckResult, "runCount">> {
	const { command, directory, timeoutMs, signal } = options;
	// One pipe keeps stdout and stderr in order.
	const child = spawn("/bin/sh", ["-c", 'exec /bin/sh -c "$0" 2>&1', command], {
		cwd: directory,
		detached: true,
		stdio: ["ignore", "pipe", "ignore"],
	});
	const killGroup = () => {
		try {
			if (child.pid) process.kill(-child.pid, "SIGKILL");
		} catch {
			// The group has no process left.
		}
	};
	let output = "";
	child.stdout.setEncoding("utf8").on("data", chunk => {
		output = (output + chunk).slice(-4 * MAX_OUTPUT_LENGTH);
	});
	const closed = new Promise(resolve => child.stdout.on("close", resolve));
	signal?.addEventListener("abort", killGroup);
	const exit = await withTimeout(timeoutMs, once(child, "exit")).finally(() => {
		signal?.removeEventListener("abort", killGroup);
		killGroup();
	});
	// A process that has left the group can keep the pipe open.
	await withTimeout(PIPE_CLOSE_TIMEOUT_MS, closed);
	child.stdout.destroy();
	const exitCode: number | null = exit?.[0] ?? null;
	return {
		status: exit === undefined ? "timedOut" : exitCode === 0 ? "passed" : "failed",
		command,
		exitCode,
		output: Bun.stripANSI(output).trimEnd().slice(-MAX_OUTPUT_LENGTH).toWellFormed(),
	};
}
