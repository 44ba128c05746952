// Finds the session that the user named.

import { EXIT_CODES, UserError } from "../errors";
import type { ListedSession } from "../registry/list";
import { getBaseName, isSessionNamed } from "../registry/names";
import { formatPath } from "../registry/omp-directories";

/** Returns the shortest prefix length at which the ids are unique. omp's ids begin with a timestamp. */
export function getIdLength(sessions: ListedSession[]): number {
	let length = 8;
	while (new Set(sessions.map(({ id }) => id.slice(0, length))).size < sessions.length) length++;
	return length;
}

const getNames = (session: ListedSession): string[] => [session.name, getBaseName(session)];

export function findSessions(sessions: ListedSession[], query: string): ListedSession[] {
	const matchers: ((session: ListedSession) => boolean)[] = [
		session => getNames(session).includes(query) || isSessionNamed(session, query),
		session => getNames(session).some(name => name.toLowerCase() === query.toLowerCase()),
		({ id }) => query !== "" && id.startsWith(query.toLowerCase()),
	];
	const found = matchers.map(matcher => sessions.filter(matcher)).find(found => found.length > 0);
	if (found) return found;
	throw new UserError(
		`No session is named "${query}" or has an id with that prefix. "omp-auto-resume status" lists them.`,
	);
}

/** Finds the one session that matches `query`. An ended session is returned only if no other matches. */
export function findSession(sessions: ListedSession[], query: string): ListedSession {
	const matches = findSessions(sessions, query);
	const open = matches.filter(({ state }) => state !== "ended");
	const found = open.length > 0 ? open : matches;
	if (found.length === 1 && found[0]) return found[0];
	const choices = found.map(({ name, cwd }) => `${name} (${formatPath(cwd)})`).join(", ");
	throw new UserError(`"${query}" matches ${found.length} sessions. Use one of: ${choices}`, EXIT_CODES.usage);
}
