creation_rules:
  - path_regex: \.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    # The recipient of public-demo.agekey, which is no secret. Replace it with your own.
    age: age1u4vukehemh9z9pgny38hn0qsehgctuvjj6cg3002ku2vnz9gkayq28jkff
stores:
  yaml:
    indent: 2
