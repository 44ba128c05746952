// Formats the shell command that continues a session whose omp has ended.

import { existsSync } from "node:fs";
import { quoteShellWord } from "../shell";
import type { SessionRecord } from "../store/record";
import { formatPath } from "./omp-directories";
import { getOfferReason, getPermissionFlags, getRestoreError } from "./restore-policy";

/** Quotes `path`, leaving a leading tilde outside the quotes so that the shell expands it. */
function quotePath(path: string): string {
	const short = formatPath(path);
	return short.startsWith("~/") ? `~/${quoteShellWord(short.slice(2))}` : quoteShellWord(path);
}

export const isSaved = ({ file }: SessionRecord): boolean => file !== null && existsSync(file);

const getProfileFlags = (): string[] => (process.env.OMP_PROFILE ? ["--profile", process.env.OMP_PROFILE] : []);
const formatCommand = (...words: string[]): string => words.map(quoteShellWord).join(" ");

/** Formats a plain `omp` command with the permission flags that the session had. */
export function formatOmpCommand(session: SessionRecord): string {
	const conversation = isSaved(session) ? ["--resume", session.id] : [];
	const command = formatCommand("omp", ...getProfileFlags(), ...getPermissionFlags(session), ...conversation);
	return `cd ${quotePath(session.cwd)} && ${command}`;
}

const formatCompanionCommand = (...words: string[]): string =>
	formatCommand("omp-auto-resume", ...getProfileFlags(), ...words);

/** Returns the arguments of the companion command that continues work which a reopening only offered. */
export const getResumeArguments = ({ wait }: SessionRecord, nameOrId: string): string[] =>
	wait ? ["resume", nameOrId] : ["send", nameOrId, "continue"];

export function formatResumeCommand(session: SessionRecord & { state: string }): string {
	if (session.state !== "stopped" || !isSaved(session) || getRestoreError(session)) return formatOmpCommand(session);
	const name = session.launch?.name ?? session.name;
	const up = formatCompanionCommand("up", ...(name.startsWith("-") ? ["--"] : []), name);
	// Uses the id, since a session can be reopened under another name.
	return getOfferReason(session, Date.now())
		? `${up} && ${formatCompanionCommand(...getResumeArguments(session, session.id))}`
		: up;
}
