/** What a search can find: a tool, or one section of a guide. */
export interface Passage {
  /** From the site's root. */
  readonly path: string;
  readonly title: string;
  readonly heading: string;
  readonly text: string;
}
