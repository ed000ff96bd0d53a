      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install Paceline
        env:
          REQUIREMENT: @REQUIREMENT@
        run: command -v paceline || pip install "${REQUIREMENT:?say above where pip finds Paceline}"
