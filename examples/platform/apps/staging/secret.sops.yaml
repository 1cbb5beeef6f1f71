apiVersion: v1
kind: Secret
metadata:
  name: storefront
stringData:
  PAYMENT_TOKEN: ENC[AES256_GCM,data:A7PNcUyUvBwK6YlTx3AfW2K7SdzAzg==,iv:WS8R+UyFZpiOsN7ON6k8Lpp1lGzcHO7Qa0ewQsdZI5w=,tag:6t371uwLx4+mhmWakzYMpw==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBqYWtyNVlYV0NHVVNndUR4
        OEZ4c3J2dSt3YkZZcmY0bkQrald3U205cVhZClh3ZUQzcUkrVlkrenZRNko4cktj
        WUZPK21URHZPOUEvWkRrd2RpV1ozRXMKLS0tIEZGQW5HT3YvUmJ0RVFuUmNtUXM2
        N0lJZTlvdVJFV0h6Q1hSeXB0TFVadWcKle3qmB1hTYb5/5t5rf2nwsk4wEGi2YMh
        vCVcekJWy6kCuWPf7rO7vwRSpoUjxotiQkvcT9SDub4ELFN5B4qFDw==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vukehemh9z9pgny38hn0qsehgctuvjj6cg3002ku2vnz9gkayq28jkff
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-25T13:58:32Z"
  mac: ENC[AES256_GCM,data:YPa95hECpACM/an2XxrWxzR6mEiCry5J8OMt3A9g+fp5BzO0b+zB7sc8f2ac43AKA9QCT7Ui46007TcBWnpbW/RZWJux+5Sx8ydwsfOG1X7K/2K3aSoleqjhDVH0zzL3ZKBD2FAd68zAtDBIia/c06r6zGjEnsWtx1ShX3H415A=,iv:FHJBhc3NP/vzKDqgiODMdKy7GHrj90MnQgMivGbZT2E=,tag:vVXw6VyDZRGbbjU6KKkg3g==,type:str]
  version: 3.13.1
