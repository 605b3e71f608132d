title: certexplain
author: The certexplain authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "_build"]
execute:
  execute_notebooks: "off"  # the committed notebooks are executed, and nbval checks them
bibtex_bibfiles: [book/references.bib]
latex:
  use_jupyterbook_latex: false
parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]
sphinx:
  config:
    autodoc_member_order: bysource
    autodoc_typehints: description
    autodoc_typehints_description_target: documented
    bibtex_reference_style: author_year
    default_role: code
    # The whole list, to leave out Jupyter Book's sphinx_thebe, whose script points to a CDN.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    html_context: {default_mode: auto}  # without it, the theme logs an error
    html_css_files: [book.css]
    html_static_path: [book/_static]
    myst_heading_anchors: 3
    napoleon_use_ivar: true
    nb_code_prompt_hide: Hide
    nb_code_prompt_show: Show the code
