// Imported `with { type: "text" }`, which embeds the source in the binary.
declare module "*.css" {
  const source: string;
  export default source;
}
