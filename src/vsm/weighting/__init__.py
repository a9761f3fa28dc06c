"""From counts to weights: tf-idf, BM25, PMI, PPMI and association measures.

==================  ===================================================================
formulas            the idfs and other factors, with their sources, and tf-idf's schemes
documents           `tfidf` and `bm25`, which weight term-document counts
mutual_information  `pmi` and `ppmi`, which weight any table of counts
contingency         `association`, which scores collocations and keywords
counts              the checks that every scheme starts with
statistics          document frequencies that are kept, to weight new texts
==================  ===================================================================

A new variant of tf-idf is an entry in `formulas.SCHEMES`. Any other new scheme has four parts: its
factors in `formulas`, a kernel under "Weights" in `vsm._core`, a public function modelled on
`bm25`, and a plain definition in `vsm.reference` to test it against.
"""
