// `Host`, the extension's handle on omp, and the utilities that depend only on it.

import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { getErrorMessage } from "../../errors";
import { redactSecrets } from "../../secrets";
import { createPrivateDirectory, getStoreDirectory } from "../../store/files";
import type { HostModules } from "./imports";

/** /reload replaces the fields in place, so read them from this object at each use. */
export interface Host {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	modules: HostModules;
}

export function logError({ pi }: Host, action: string, error: unknown): void {
	pi.logger.warn(`auto-resume could not ${action}`, { error: redactSecrets(getErrorMessage(error)) });
}

/**
 * Runs optional work so that it cannot break omp or the resume. An error goes to omp's log, and the result is
 * undefined.
 */
export function runOrLogError<T>(host: Host, action: string, work: () => T): T | undefined {
	try {
		return work();
	} catch (error) {
		logError(host, action, error);
		return undefined;
	}
}

/** Returns omp's mode. omp reports ACP as RPC, and only the agent's id distinguishes them. */
export function getRunMode({ ctx }: Host): ExtensionContext["mode"] | "acp" {
	return ctx.agent.id.startsWith("acp:") ? "acp" : ctx.mode;
}

export const isHeadless = ({ ctx }: Host): boolean => ctx.mode === "print" || ctx.mode === "json";

/**
 * Whether the agent ends with its run: `omp -p` exits, a subagent fails, and an ACP client receives no more updates.
 */
export function isSingleRun(host: Host): boolean {
	return host.ctx.agent.kind === "sub" || isHeadless(host) || getRunMode(host) === "acp";
}

export const getOmpVersion = ({ pi, modules }: Host): string => modules.utils?.VERSION ?? pi.pi.VERSION;

export const getHostStoreDirectory = ({ pi, modules }: Host): string =>
	getStoreDirectory(modules.utils?.getAgentDir?.() ?? pi.pi.getAgentDir());

/** Runs `work` under an omp file lock, which is released if the process dies. Runs it unlocked if locking fails. */
export async function withLock<T>(host: Host, path: string, work: () => Promise<T>): Promise<T> {
	// On macOS a lock is a file, so its directory must exist.
	runOrLogError(host, "create its directory", () => createPrivateDirectory(getHostStoreDirectory(host)));
	let result: Promise<T> | undefined;
	const runOnce = () => {
		result ??= work();
		return result;
	};
	await host.modules.utils?.withFileLock?.(path, runOnce, { retries: 600, retryDelayMs: 25 }).catch(() => {});
	return runOnce();
}

/** The synchronous form of `withLock`, for short work. Throws if the lock cannot be acquired. */
export function withLockSync<T>(host: Host, path: string, work: () => T): T {
	const lock = host.modules.utils?.withFileLockSync;
	return lock ? lock(path, work, { retries: 20, retryDelayMs: 10 }) : work();
}

/** Makes omp create the session file now. It does nothing if the file is up to date. Never rejects. */
export async function ensureSessionFile(host: Host): Promise<void> {
	await Promise.try(() => host.ctx.sessionManager.ensureOnDisk()).catch(error =>
		logError(host, "create the session file", error),
	);
}
