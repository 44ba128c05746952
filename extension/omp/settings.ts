// Reads this extension's settings from omp, and omp's own settings. The extension API has no call for either.

import { getErrorMessage } from "../../errors";
import { PACKAGE, type ResolvedSettings, type SettingsSource } from "../../settings";
import { getFileStamp } from "../../store/files";
import { readSettingFiles } from "../../store/setting-files";
import { getRunMode, type Host, runOrLogError } from "./host";
import type { HostModules } from "./imports";

/** A read of the user's values in `omp plugin config`. */
export type PendingSettings = Promise<SettingsSource["stored"] | undefined>;

/** Starts a read of the user's values. omp merges in the overrides of the given directory, and this one has none. */
export function readPluginSettings(modules: HostModules): PendingSettings {
	const pending = Promise.try(() => modules.plugins?.getPluginSettings?.(PACKAGE, import.meta.dirname));
	// `loadSettings` reports the failure.
	pending.catch(() => {});
	return pending;
}

/** `ctx.isProjectTrusted()` is true even under `--untrusted-project`. Returns false if omp lacks the function. */
export const isProjectTrusted = ({ modules }: Host): boolean => modules.utils?.isProjectTrusted?.() === true;

/** Cached, since omp's filter recognizes a repository's variable only while its dotenv file still has it. */
let shellEnv: SettingsSource["env"] | undefined;

/** Returns `process.env` less the values from the dotenv files of the directory in which omp was started. */
function getShellEnv(host: Host): SettingsSource["env"] {
	const { utils, dotenv } = host.modules;
	shellEnv ??= runOrLogError(host, "filter the environment", () =>
		utils?.filterChildShellEnv(process.env, dotenv?.launchProjectDir),
	);
	return shellEnv ?? {};
}

/** Returns a value that changes whenever `omp plugin config` or the repository's override file does. */
export function getPluginSettingsStamp({ modules: { utils }, ctx }: Host): string {
	const paths = [utils?.getPluginsLockfile?.(), utils?.getProjectPluginOverridesPath?.(ctx.cwd)];
	return paths.map(path => path && getFileStamp(path)).join();
}

/** Reads the settings for the session's current directory. It can be called again to pick up changes. */
export async function loadSettings(host: Host, pending = readPluginSettings(host.modules)): Promise<ResolvedSettings> {
	const problems: string[] = [];
	const stored = await pending.catch(error => {
		problems.push(`omp's plugin settings are unreadable (${getErrorMessage(error)}). Using the defaults.`);
		return {};
	});
	const { utils } = host.modules;
	const resolved = readSettingFiles({
		user: { env: getShellEnv(host), stored: stored ?? {} },
		ompDirectories: [utils?.getAgentDir?.(), utils?.getConfigRootDir?.()].flatMap(directory => directory ?? []),
		repositoryDirectory: isProjectTrusted(host) ? host.ctx.cwd : undefined,
	});
	return { ...resolved, problems: [...problems, ...resolved.problems] };
}

export function getOmpSetting({ modules }: Host, id: string): unknown {
	return modules.settings && modules.registry?.lookup?.(id)?.get(modules.settings.settings);
}

/** Settings whose rules can make omp request approval even in yolo mode. */
const APPROVAL_RULES = ["tools.approval", "tools.restrictedFolders", "bash.patterns"];

/** Returns whether a tool call can need approval. Over ACP it can, although the default mode reads yolo. */
export function canRequestApproval(host: Host): boolean {
	const hasRules = APPROVAL_RULES.some(id => Object.keys(getOmpSetting(host, id) ?? {}).length > 0);
	return hasRules || host.ctx.getApprovalMode() !== "yolo" || getRunMode(host) === "acp";
}

/** Calls `listener` on each change of the setting `id`. Returns a function that unsubscribes. */
export function watchOmpSetting({ modules }: Host, id: string, listener: () => void): (() => void) | undefined {
	return modules.settings && modules.registry?.lookup?.(id)?.listen(modules.settings.settings, listener);
}
