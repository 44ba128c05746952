// Shows a desktop notification from a child process. Inside omp, node-notifier would be parsed at every
// start, and a notifier that hangs could not be ended.

import { join } from "node:path";
import { ROOT } from "../install";
import { isWsl } from "../platform";
import { redactSecrets } from "../secrets";
import type { NotificationMessage } from "./notification";

export function hasDesktop(env: NodeJS.ProcessEnv, platform = process.platform): boolean {
	if (env.SSH_CONNECTION || env.SSH_TTY || env.SSH_CLIENT) return false;
	if (platform === "darwin" || platform === "win32" || isWsl(env, platform)) return true;
	return Boolean(env.DISPLAY || env.WAYLAND_DISPLAY);
}

/**
 * Returns whether omp's own notification, as for a question, makes this extension's redundant. omp raises a desktop
 * notification on Linux only. Elsewhere it writes to the terminal, and a detached tmux pane drops that.
 */
export function isOmpNotificationSufficient(env: NodeJS.ProcessEnv, platform = process.platform): boolean {
	return !hasDesktop(env, platform) || (platform === "linux" && !isWsl(env, platform));
}

/** Returns how to fix a notifier that fails. */
export function getDesktopAdvice(env: NodeJS.ProcessEnv, platform = process.platform): string {
	if (platform === "darwin") return "Allow terminal-notifier in System Settings, under Notifications.";
	if (platform === "win32" || isWsl(env, platform)) return "Turn notifications on in Windows' settings.";
	return "Install notify-send, which Debian and Ubuntu have in libnotify-bin.";
}

/** Redacts `body`, since every user of the machine can read the arguments of a process. */
export async function notifyDesktop({ title, body, priority }: NotificationMessage): Promise<void> {
	const script = join(ROOT, "notify/desktop-process.ts");
	const child = Bun.spawn([process.execPath, "--no-install", script, title, redactSecrets(body), priority], {
		cwd: ROOT,
		// This makes a compiled omp act as the Bun inside it.
		env: { ...process.env, BUN_BE_BUN: "1" },
		stdio: ["ignore", "ignore", "pipe"],
		detached: true,
	});
	const [exitCode, stderr] = await Promise.all([child.exited, new Response(child.stderr).text()]);
	if (exitCode !== 0) throw new Error(stderr.trim() || "the notifier did not respond in time");
}
