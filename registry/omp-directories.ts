// Resolves omp's directories, for code that runs outside omp and cannot import its resolver.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve, sep } from "node:path";
import { EXIT_CODES, UserError } from "../errors";
import { getStoreDirectory } from "../store/files";

function getProfilePath(): string {
	const profile = (process.env.OMP_PROFILE ?? process.env.PI_PROFILE)?.trim();
	if (!profile || profile === "default") return "";
	if (/^[a-z0-9][a-z0-9._-]{0,63}$/.test(profile)) return join("profiles", profile);
	throw new UserError(
		`"${profile}" is not a profile name. Use lower-case letters, digits, ".", "_" and "-".`,
		EXIT_CODES.usage,
	);
}

export const getConfigRoot = (): string => join(homedir(), process.env.PI_CONFIG_DIR || ".omp", getProfilePath());

/** A profile takes precedence over PI_CODING_AGENT_DIR, as it does in omp. */
export function getAgentDirectory(): string {
	const override = getProfilePath() ? undefined : process.env.PI_CODING_AGENT_DIR;
	return override ? resolve(override) : join(getConfigRoot(), "agent");
}

export const getDataDirectory = (): string => getStoreDirectory(getAgentDirectory());

export function getPluginsDirectory(): string {
	const { XDG_DATA_HOME } = process.env;
	const xdg =
		XDG_DATA_HOME &&
		getAgentDirectory() === join(getConfigRoot(), "agent") &&
		join(XDG_DATA_HOME, "omp", getProfilePath());
	return join(xdg && existsSync(xdg) ? xdg : getConfigRoot(), "plugins");
}

export function formatPath(path: string): string {
	const home = homedir();
	return path === home || path.startsWith(home + sep) ? `~${path.slice(home.length)}` : path;
}

export const expandTilde = (path: string): string => path.replace(/^~(?=$|\/)/, () => homedir());
