import { accessSync, constants, existsSync } from "node:fs";
import { EXIT_CODES, getErrorMessage } from "../../errors";
import { checkDependencies, checkOmpVersion, ROOT } from "../../install";
import { Config, getConfigPath, resolveRealPath } from "../../launch/config";
import { readSettings } from "../../launch/plugin-settings";
import { TMUX_INSTALL_HINT } from "../../launch/tmux";
import { getDesktopAdvice, hasDesktop, notifyDesktop } from "../../notify/desktop";
import type { NotificationMessage } from "../../notify/notification";
import { sendPush } from "../../notify/ntfy";
import { checkKeepAwake } from "../../platform";
import { NO_HISTORY } from "../../registry/history-selectors";
import { readSessions } from "../../registry/list";
import { formatPath, getDataDirectory } from "../../registry/omp-directories";
import { describeRepositorySettings, findUnknownNames, PACKAGE } from "../../settings";
import { formatShellCommand } from "../../shell";
import { LAUNCH_ENV } from "../../store/record";
import { SECOND } from "../../time";
import { findInstalls } from "../installs";
import { escapeControls, styleText } from "../output";

/** Returns a string on success or a `note` for a warning. Throws on a fault, with the fix in the message. */
type Check = () => string | { note: string } | Promise<string | { note: string }>;

const UNKNOWN_VERSION = "of unknown version";

function readVersion(program: string, flag: string): string | undefined {
	if (!Bun.which(program)) return undefined;
	const { stdout } = Bun.spawnSync([program, flag], { env: process.env, timeout: 20 * SECOND });
	return String(stdout).match(/\d+\.\d+(\.\d+)?/)?.[0] ?? UNKNOWN_VERSION;
}

const CHECKS: Record<string, Check> = {
	omp() {
		const version = readVersion("omp", "--version");
		if (!version) throw new Error('Not on PATH. Install it: "bun install -g @oh-my-pi/pi-coding-agent".');
		if (version === UNKNOWN_VERSION) throw new Error('"omp --version" gave no version. Run it to see why.');
		const outdated = checkOmpVersion(version);
		if (outdated) throw new Error(outdated);
		return version;
	},
	extension() {
		const found = findInstalls();
		const profile = process.env.OMP_PROFILE ? `OMP_PROFILE=${process.env.OMP_PROFILE} ` : "";
		if (found.length === 0)
			throw new Error(
				`Not installed, or disabled. Run: ${profile}${formatShellCommand(["omp", "plugin", "link", ROOT])}`,
			);
		const locations = found.map(formatPath).join(" and ");
		if (found.length === 1) return locations;
		throw new Error(`Loaded twice, from ${locations}. Remove the symlink, or run "omp plugin uninstall ${PACKAGE}".`);
	},
	dependencies() {
		const missing = findInstalls()
			.map(directory => checkDependencies(resolveRealPath(directory)))
			.find(Boolean);
		if (missing) throw new Error(missing);
		return "installed";
	},
	settings() {
		const resolved = readSettings(process.cwd());
		const { settings, problems, sources } = resolved;
		const unknown = findUnknownNames(sources, [LAUNCH_ENV]);
		if (unknown.length > 0) problems.push(`No setting is named ${unknown.join(" or ")}. See docs/settings.md.`);
		const notes = describeRepositorySettings(resolved).concat((settings.keepAwake && checkKeepAwake()) || []);
		if (!settings.enabled) notes.unshift("enabled is off, so nothing will resume in this directory.");
		if (problems.length > 0) throw new Error([...problems, ...notes].join(" "));
		return notes.length > 0 ? { note: notes.join(" ") } : "valid";
	},
	config() {
		const { repositories } = new Config();
		const missingRepository = repositories.find(({ path }) => !existsSync(path));
		if (missingRepository)
			throw new Error(
				`${formatPath(missingRepository.path)} does not exist. Fix it in ${formatPath(getConfigPath())}.`,
			);
		return existsSync(getConfigPath())
			? `${formatPath(getConfigPath())}, with ${repositories.length} ${repositories.length === 1 ? "repository" : "repositories"}`
			: 'none yet ("init" makes one)';
	},
	async records() {
		const directory = getDataDirectory();
		try {
			if (existsSync(directory)) accessSync(directory, constants.W_OK | constants.X_OK);
		} catch {
			throw new Error(
				`${formatPath(directory)} is not writable, so no session can be listed. Change its owner to you, or remove it.`,
			);
		}
		const { sessions, problems } = await readSessions(NO_HISTORY);
		if (problems.length > 0) throw new Error(`${problems.join(" ")} It is safe to delete.`);
		return `${formatPath(directory)}, with ${sessions.length} open ${sessions.length === 1 ? "session" : "sessions"}`;
	},
	tmux() {
		const version = readVersion("tmux", "-V");
		if (version && !(Number.parseFloat(version) < 3.2)) return version;
		return { note: `${version ?? "Not on PATH"}. Only work, up and down need it. ${TMUX_INSTALL_HINT}` };
	},
};

const TEST_NOTIFICATION: NotificationMessage = {
	title: "omp-auto-resume test",
	body: "Notifications reach you here.",
	priority: "default",
};

const CHANNELS: Record<string, Check> = {
	async desktop() {
		if (!readSettings(process.cwd()).settings.desktop) return { note: "The desktop setting is off." };
		if (!hasDesktop(process.env)) {
			if (process.stdout.isTTY) process.stdout.write("\x07");
			return { note: "There is no desktop here, so omp will notify through the terminal. Listen for its bell." };
		}
		await notifyDesktop(TEST_NOTIFICATION).catch(error => {
			throw new Error(`${getErrorMessage(error)}. ${getDesktopAdvice(process.env)}`);
		});
		return "sent";
	},
	async ntfy() {
		const { ntfyUrl } = readSettings(process.cwd()).settings;
		if (!ntfyUrl) return { note: "ntfyUrl is not set." };
		await sendPush(ntfyUrl, TEST_NOTIFICATION).catch(error => {
			throw new Error(`Not sent: ${getErrorMessage(error)}. Check ntfyUrl.`);
		});
		return "sent";
	},
};

export async function runDoctor({ notify }: { notify?: boolean }): Promise<void> {
	for (const [name, check] of Object.entries({ ...CHECKS, ...(notify ? CHANNELS : {}) })) {
		const print = (verdict: string, text: string) =>
			console.log(`${verdict}  ${name.padEnd(12)}  ${escapeControls(text)}`);
		try {
			const result = await check();
			if (typeof result === "string") print(styleText("green", "ok   "), result);
			else print(styleText("yellow", "note "), result.note);
		} catch (error) {
			print(styleText("red", "fault"), getErrorMessage(error));
			process.exitCode = EXIT_CODES.failed;
		}
	}
}
