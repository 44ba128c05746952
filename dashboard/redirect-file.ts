// Opens the dashboard in a browser through a private HTML file that redirects to it. The URL holds the token, and
// every local user can read a browser's arguments.

import { rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import open from "open";
import { getDataDirectory } from "../registry/omp-directories";
import { writePrivateFile } from "../store/files";

/** On Linux the browser can be a Snap, which reads neither the system's /tmp nor hidden paths in the home directory. */
function getRedirectPath(port: number): string {
	return join(process.platform === "linux" ? homedir() : getDataDirectory(), `omp-auto-resume-${port}.html`);
}

/** The server on `port` deletes the file, when a browser arrives or when it exits. */
export async function openThroughRedirectFile(url: string, port: number): Promise<void> {
	const path = getRedirectPath(port);
	writePrivateFile(
		path,
		`<!doctype html><meta http-equiv="refresh" content="0;url=${url}"><title>omp-auto-resume</title>`,
	);
	await open(path);
}

export function removeRedirectFile(port: number): void {
	rmSync(getRedirectPath(port), { force: true });
}
