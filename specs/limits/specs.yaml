spec_bytes: { value: 256KiB, doc: Size of one spec of the user's. }
spec_entries: { value: 2000, doc: "Keys, items and brackets in one spec of the user's." }
user_specs: { value: 256, doc: Specs of the user's that are loaded. }
spec_poll: { value: 500ms, doc: Time between a server's looks at the folders of specs. }
