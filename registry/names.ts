// Makes duplicate session names unique with a suffix from the end of the id. The start of an id is a timestamp.

interface NamedSession {
	id: string;
	name: string;
	state: string;
}

const MIN_SUFFIX_LENGTH = 4;

function getSuffixLength(sessions: NamedSession[]): number {
	let length = MIN_SUFFIX_LENGTH;
	while (new Set(sessions.map(({ id }) => id.slice(-length))).size < sessions.length) length++;
	return length;
}

/** A session keeps its name if all others with that name have ended. Requires unique ids. */
export function withDistinctNames<Session extends NamedSession>(sessions: Session[]): Session[] {
	return [...Map.groupBy(sessions, ({ name }) => name).values()].flatMap(duplicates => {
		if (duplicates.length === 1) return duplicates;
		const open = duplicates.filter(({ state }) => state !== "ended");
		const length = getSuffixLength(duplicates);
		return duplicates.map(session =>
			open.length === 1 && open[0] === session
				? session
				: { ...session, name: `${session.name}-${session.id.slice(-length)}` },
		);
	});
}

/** Returns the name without the suffix that `withDistinctNames` added. */
export function getBaseName({ id, name }: NamedSession): string {
	for (let length = MIN_SUFFIX_LENGTH; length <= id.length; length++) {
		if (name.endsWith(`-${id.slice(-length)}`)) return name.slice(0, -length - 1);
	}
	return name;
}

/** Also accepts a name with an id suffix, so that one printed earlier still works after the other session is renamed. */
export function isSessionNamed(session: NamedSession, name: string): boolean {
	const unsuffixedName = getBaseName({ ...session, name });
	return (
		name === session.name || (unsuffixedName !== name && [session.name, getBaseName(session)].includes(unsuffixedName))
	);
}
