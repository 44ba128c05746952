// Checks the list of omp internals against the source, with the type checker, and against the real omp.

import { join } from "node:path";
import { SyntaxKind } from "typescript-compiler/ast";
import { API } from "typescript-compiler/async";
import { expect, test } from "vitest";
import { CAPABILITIES } from "../../extension/omp/capabilities";
import { ROOT } from "../support/environment";
import { scenario } from "../support/scenario";

/** The declarations behind omp's documented extension API: `pi`, `ctx`, its session manager, logger and theme. */
const DOCUMENTED_FILE = /\/(extensions\/types|session-manager|logger|theme\/contract)\.d\.ts$/;

/** Behaviour and exported values, as opposed to the fields of plain data. */
const INTERNAL_KINDS = [
	SyntaxKind.MethodDeclaration,
	SyntaxKind.MethodSignature,
	SyntaxKind.GetAccessor,
	SyntaxKind.FunctionDeclaration,
	SyntaxKind.ClassDeclaration,
	SyntaxKind.VariableDeclaration,
];

function listNodes(node, nodes = []) {
	nodes.push(node);
	node.forEachChild(child => void listNodes(child, nodes));
	return nodes;
}

/** Returns the symbol of each member that `sourceFile` reads, by property access or by destructuring. */
async function listMemberSymbols(checker, sourceFile) {
	const nodes = listNodes(sourceFile);
	const accesses = nodes.filter(node => node.kind === SyntaxKind.PropertyAccessExpression);
	const symbols = await checker.getSymbolAtLocation(accesses.map(node => node.name));
	for (const node of nodes.filter(node => node.parent?.kind === SyntaxKind.ObjectBindingPattern)) {
		const type = await checker.getTypeAtLocation(node.parent);
		symbols.push(await checker.getPropertyOfType(type, (node.propertyName ?? node.name).text));
	}
	return symbols;
}

function isOmpInternal(symbol) {
	const { path = "", kind } = symbol?.declarations[0] ?? {};
	return path.includes("/@oh-my-pi/") && !DOCUMENTED_FILE.test(path) && INTERNAL_KINDS.includes(kind);
}

test("every omp internal that the extension uses is in CAPABILITIES", async ({ onTestFinished }) => {
	const compiler = new API({ cwd: ROOT });
	onTestFinished(() => compiler.close());
	const snapshot = await compiler.createSnapshot({ openProjects: [join(ROOT, "tsconfig.json")] });
	const [{ checker, program }] = snapshot.getProjects();
	const usedNames = new Set();
	for (const path of new Bun.Glob("extension/**/*.ts").scanSync({ cwd: ROOT, absolute: true })) {
		const symbols = await listMemberSymbols(checker, await program.getSourceFile(path));
		for (const { name } of symbols.filter(isOmpInternal)) usedNames.add(name);
	}
	const listedNames = new Set(Object.values(CAPABILITIES).flatMap(paths => paths.flatMap(path => path.split("."))));
	expect(usedNames).toContain("abortRetry");
	expect([...usedNames.difference(listedNames)]).toEqual([]);
});

scenario("this omp has every internal in CAPABILITIES", async testEnv => {
	const omp = await testEnv.startRpc();
	await omp.command("status");
	expect(omp.toasts.filter(text => text.includes("these are lost"))).toEqual([]);
});
