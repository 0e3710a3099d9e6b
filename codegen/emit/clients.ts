// generated/docs/clients.md: what `pagewalk config` prints for each client.
import { CLIENTS, languageOf, settingsText, whereIs } from "../../runtime/cli/clients";
import { generatedFrom } from "../../runtime/specs/reference";

const INTRO = `Merge your client's block into its file, with the full path of your pagewalk, and restart the client.
\`pagewalk config CLIENT\` prints the block with that path filled in, and with any [start-up flags](../../docs/security.md#start-up-flags)
that you add. A client that is not listed usually takes the same block as Cursor.`;

export function clientsPage(): string {
  const sections = [...CLIENTS].flatMap(([name, client]) => {
    const onWindows = client.windowsFile ? `, or on Windows \`${client.windowsFile}\`` : "";
    return [
      `## ${client.title}`,
      `\`pagewalk config ${name}\`, for \`${client.file}\`${whereIs(client)}${onWindows}:`,
      `\`\`\`${languageOf(client)}\n${settingsText(client, { command: "/path/to/pagewalk", args: [] })}\n\`\`\``,
    ];
  });
  return `${[`<!-- ${generatedFrom("runtime/cli/clients.ts")} -->`, "# Set up a client", INTRO, ...sections].join("\n\n")}\n`;
}
