export const MANUAL_PREFIX = "pagewalk://docs/";
export const INDEX_PAGE = "index";
/** Only in the site. Static hosts know it by this name. */
export const NOT_FOUND_PAGE = "404";
export const INDEX_URI = `${MANUAL_PREFIX}${INDEX_PAGE}`;
/** `docs --out --force` knows an older manual by it, so it must not change. */
export const SITE_TITLE = "pagewalk manual";
