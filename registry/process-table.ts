// Reads a process's state and start time from /proc, or from `ps` where there is no /proc.

import { existsSync, readFileSync } from "node:fs";
import { uptime } from "node:os";
import { SECOND } from "../time";

export interface ProcessInfo {
	isSuspended: boolean;
	startedAt: number;
}

/** Returns undefined if no live process has `pid`. */
export type ProcessTable = (pid: number) => ProcessInfo | undefined;

/** /proc gives the start time in clock ticks of 10 ms since boot. */
const CLOCK_TICK_MS = 10;

function createProcessInfo(state: string, startedAt: number): ProcessInfo | undefined {
	return /^[ZX]/.test(state) ? undefined : { isSuspended: /^T/.test(state), startedAt };
}

function readTableFromProc(): ProcessTable {
	const bootedAt = Date.now() - uptime() * SECOND;
	return pid => {
		const path = `/proc/${pid}/stat`;
		if (!existsSync(path)) return undefined;
		try {
			// The fields follow the command name, which can contain any character.
			const fields = readFileSync(path, "utf8").split(") ").at(-1)?.split(" ") ?? [];
			return createProcessInfo(fields[0] ?? "", bootedAt + Number(fields[19]) * CLOCK_TICK_MS);
		} catch {
			return undefined;
		}
	};
}

/** Uses `lstart`, because procps can report an `etime` of a million years for a new process. */
const PS_COMMAND = ["ps", "-A", "-o", "pid=,state=,lstart="];

function readPs(): Map<number, ProcessInfo | undefined> {
	const env = { ...process.env, LC_ALL: "C", TZ: "UTC" };
	const lines = Bun.which("ps") ? Bun.spawnSync(PS_COMMAND, { env }).stdout.toString() : "";
	const rows = lines.split("\n").map(line => {
		const [pid, state = "", ...start] = line.trim().split(/\s+/);
		return [Number(pid), createProcessInfo(state, Date.parse(`${start.join(" ")} UTC`))] as const;
	});
	return new Map(rows);
}

/** Runs `ps` once, at the first lookup. */
export function readTableFromPs(): ProcessTable {
	let rows: ReturnType<typeof readPs> | undefined;
	return pid => {
		rows ??= readPs();
		return rows.get(pid);
	};
}

/** The maximum error of a start time from the process table. */
const START_TIME_TOLERANCE_MS = 2 * SECOND;

/** Returns the process that had `pid` at the time `aliveAt`. One that started later has only reused the pid. */
export function findProcess(table: ProcessTable, pid: number, aliveAt: number): ProcessInfo | undefined {
	const info = table(pid);
	return info && info.startedAt <= aliveAt + START_TIME_TOLERANCE_MS ? info : undefined;
}

export const readProcessTable = (): ProcessTable =>
	existsSync("/proc/self/stat") ? readTableFromProc() : readTableFromPs();
